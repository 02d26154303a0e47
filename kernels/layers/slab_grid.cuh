// The thread mapping that the element-wise kernels share. It follows the dropout draws, which give 8 rows of a 32-row
// slab at a time. A thread takes one 4-byte word (one fp32 unit or two fp16 units) in each of those 8 rows, and a block
// takes 64 words of the whole slab. So a warp reads and writes 128 contiguous bytes in either precision.
#pragma once

#include "layers/batch.cuh"
#include "layers/storage.cuh"

namespace mlptrain::layers {

inline constexpr int kBlockWords = 64;
inline constexpr int kThreads = 4 * kBlockWords;

template <class T>
inline constexpr int kThreadUnits = 4 / sizeof(T);
template <class T>
inline constexpr int kBlockUnits = kBlockWords * kThreadUnits<T>;

// A thread's values: [row of its eight, unit of its word].
template <class T>
using Columns = float[8][kThreadUnits<T>];

template <class T>
__device__ __forceinline__ int first_unit() {
  return (blockIdx.y * kBlockWords + threadIdx.x % kBlockWords) * kThreadUnits<T>;
}
__device__ __forceinline__ int thread_quarter() { return threadIdx.x / kBlockWords; }

// Row i of the thread's eight.
__device__ __forceinline__ std::int64_t thread_row(int slab, int i) {
  return std::int64_t{slab} * kSlabRows + i / 2 * 8 + 2 * thread_quarter() + i % 2;
}

// The thread's values of its member's matrix [rows, width]; zero outside it.
template <class T>
__device__ __forceinline__ void load_columns(Columns<T>& to, const T* matrix, int rows, int width, int slab) {
#pragma unroll
  for (int i = 0; i < 8; ++i) {
    const std::int64_t row = thread_row(slab, i);
    for (float& value : to[i]) value = 0;
    if (row < rows && first_unit<T>() < width)
      load_word(to[i], part_of(matrix, rows, width) + row * width + first_unit<T>());
  }
}

template <class T>
__device__ __forceinline__ void store_columns(const Columns<T>& from, T* matrix, int rows, int width, int slab) {
#pragma unroll
  for (int i = 0; i < 8; ++i) {
    const std::int64_t row = thread_row(slab, i);
    if (row < rows && first_unit<T>() < width)
      store_word(from[i], part_of(matrix, rows, width) + row * width + first_unit<T>());
  }
}

}  // namespace mlptrain::layers
