#pragma once

#include <cstdint>
#include <vector>

#include "engines/cpu/kernels.hpp"

namespace mlptrain::cpu {

// The SIMD levels that this processor can run, the fastest first.
std::vector<const Kernels*> runnable_kernels();

// While this object lives, its thread treats subnormal numbers as zero. The moments of dead units decay into that range
// after some thousand steps, and many processors are a hundred times slower there.
class FlushSubnormals {
 public:
  FlushSubnormals();
  FlushSubnormals(const FlushSubnormals&) = delete;
  FlushSubnormals& operator=(const FlushSubnormals&) = delete;
  ~FlushSubnormals();

 private:
  std::uint64_t callers_mode_;
};

}  // namespace mlptrain::cpu
