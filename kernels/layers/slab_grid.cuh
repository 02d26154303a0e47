// The mapping that the element-wise kernels share, which is that of the dropout draws: a block takes 64 units of a
// 32-row slab, and a thread one unit of 8 of those rows. A warp reads and writes 128 contiguous bytes.
#pragma once

#include "common/math.cuh"
#include "layers/layers.hpp"

namespace mlptrain::layers {

inline constexpr int kBlockUnits = 64;
inline constexpr int kThreads = 4 * kBlockUnits;

__device__ __forceinline__ int thread_unit() { return blockIdx.y * kBlockUnits + threadIdx.x % kBlockUnits; }
__device__ __forceinline__ int thread_quarter() { return threadIdx.x / kBlockUnits; }

// Row i of the thread's eight.
__device__ __forceinline__ std::int64_t thread_row(int slab, int i) {
  return std::int64_t{slab} * kSlabRows + i / 2 * 8 + 2 * thread_quarter() + i % 2;
}

// The thread's eight values of a matrix [rows, width]; zero outside it.
__device__ __forceinline__ void load_column(float (&to)[8], const float* matrix, int rows, int width, int slab) {
#pragma unroll
  for (int i = 0; i < 8; ++i) {
    const std::int64_t row = thread_row(slab, i);
    to[i] = row < rows && thread_unit() < width ? matrix[row * width + thread_unit()] : 0;
  }
}

__device__ __forceinline__ void store_column(const float (&from)[8], float* matrix, int rows, int width, int slab) {
#pragma unroll
  for (int i = 0; i < 8; ++i) {
    const std::int64_t row = thread_row(slab, i);
    if (row < rows && thread_unit() < width) matrix[row * width + thread_unit()] = from[i];
  }
}

}  // namespace mlptrain::layers
