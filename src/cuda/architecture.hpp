#pragma once

#include <string>
#include <string_view>

#include "cuda/cards.hpp"

namespace mlptrain {

// One compiled form of the kernels.
struct KernelCode {
  int architecture = 0;  // 86 for sm_86 and compute_86; 0 for no code.
  bool is_ptx = false;   // The driver has to compile it.
};

// What the driver would load for a card from a build that holds `built`, such as "compute_80 sm_86 sm_90a".
KernelCode code_for(int card_architecture, std::string_view built);

// The architecture that the kernels this card would run were compiled for; 0 if the build has none for it. The build
// compiles for Hopper only as sm_90a, so 90 means that the kernels have wgmma.
int architecture_of_code(const Gpu& gpu);

// From CUDA 12.8 until 13.2 Update 2, a warp that diverges at two nested levels can be left with stale registers on
// sm_100 and later. Where this card's code comes from such a compiler, says so and names the cure; otherwise empty.
std::string reconvergence_fault(const Gpu& gpu);

}  // namespace mlptrain
