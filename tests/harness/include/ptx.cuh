// Stands in for kernels/ptx.cuh, which says what each function does.
#pragma once

#include <cuda_runtime.h>

#include "harness/machine.hpp"

namespace mlptrain::ptx {

inline void* dynamic_shared() { return harness::dynamic_shared(); }

inline void increment_release(std::uint32_t* counter) {
  ++*counter;
  if (blockIdx.x == 0) ++harness::machine.counts.grid_barriers;
}

inline std::uint32_t load_acquire(const std::uint32_t* counter) {
  harness::let_other_blocks_run();
  return *counter;
}

std::uint64_t nanoseconds();
std::uint32_t pack_fp16(float low, float high);
std::uint32_t pack_bf16(float low, float high);
void copy_async(void* shared, const void* global);
void close_copy_group();
void land_copies(std::size_t unfinished_groups);
void load_matrices(std::uint32_t (&out)[4], const void* row);
void load_matrices_transposed(std::uint32_t (&out)[4], const void* row);
void mma(float& c0, float& c1, float& c2, float& c3, const std::uint32_t (&a)[4], std::uint32_t b0, std::uint32_t b1);

template <int Unfinished>
void wait_for_copies() {
  land_copies(Unfinished);
}

}  // namespace mlptrain::ptx
