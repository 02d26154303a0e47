// Stands in for kernels/ptx.cuh, which says what each function does.
#pragma once

#include <cuda_runtime.h>

#include <algorithm>
#include <optional>

#include "harness/machine.hpp"

namespace mlptrain::ptx {

// The harness's own.
struct SharedOperand {
  std::uint64_t descriptor;
  bool transposed;
};
void sometimes_let_others_run();
uint4 load_matrices(const void* row, bool transposed);
void group_product(float* c, int columns, const uint4& a, const std::optional<SharedOperand>& shared_a,
                   const SharedOperand& b);

inline void* dynamic_shared() { return harness::dynamic_shared(); }
std::uint64_t nanoseconds();

template <class T>
T opaque(T value) {
  return value;
}

template <int Barrier, int Threads>
void barrier_sync() {
  harness::barrier(Barrier, Threads, true);
}

template <int Barrier, int Threads>
void barrier_arrive() {
  harness::barrier(Barrier, Threads, false);
}

inline uint4 load_relaxed(const uint4* from) {
  sometimes_let_others_run();
  return *from;
}

inline void store_relaxed_if(bool condition, uint4* to, const uint4& v) {
  if (condition) *to = v;
}

inline void flag_and_trap(std::uint32_t* flag) {
  *flag = 1;
  harness::trap();
}

std::uint32_t permute_bytes(std::uint32_t low, std::uint32_t high, std::uint32_t selector);
inline std::uint32_t majority(std::uint32_t a, std::uint32_t b, std::uint32_t c) { return (a & b) | (a & c) | (b & c); }
inline std::uint32_t exclusive_or(std::uint32_t a, std::uint32_t b, std::uint32_t c) { return a ^ b ^ c; }

template <std::uint32_t Factor>
uint2 multiply_wide(std::uint32_t value) {
  return {value * Factor, static_cast<std::uint32_t>(std::uint64_t{value} * Factor >> 32)};
}

float unpack_fp16(std::uint32_t pair, int half);
std::uint32_t pack_fp16(float low, float high);
std::uint32_t pack_fp16_relu(float low, float high);
std::uint32_t pack_bf16(float low, float high);
std::uint32_t positive_mask(std::uint32_t pair);

template <bool Transposed>
uint4 load_matrices(const void* row) {
  return load_matrices(row, Transposed);
}

inline std::uint32_t transpose_matrix(std::uint32_t pair) {
  const int row = static_cast<int>(threadIdx.x % 32 / 4), column = static_cast<int>(threadIdx.x % 4 * 2);
  const auto mirrored = [&](int at) { return __shfl_sync(~0U, pair, 4 * at + row / 2) >> row % 2 * 16 & 0xffff; };
  const std::uint32_t low = mirrored(column);
  return low | mirrored(column + 1) << 16;
}

void mma(float* c, const uint4& a, std::uint32_t b0, std::uint32_t b1);

inline bool is_hopper() { return harness::machine.cards[harness::machine.current_card].architecture == 90; }
void store_matrices(void* row, const uint4& v);
std::uint64_t matrix_descriptor(const void* first, int k_bytes, int mn_bytes);
inline void fence_for_wgmma() {}
inline void wgmma_begin() {}
inline void wgmma_commit() {}
inline void pin_register(float& /*value*/) {}

template <int Unfinished>
void wgmma_wait() {}

template <int N, bool TransposeB>
void wgmma(float* c, const uint4& a, std::uint64_t b) {
  group_product(c, N, a, std::nullopt, {b, TransposeB});
}

template <bool TransposeA, bool TransposeB, bool Add>
void wgmma_shared(float* c, std::uint64_t a, std::uint64_t b) {
  if (!Add) std::fill_n(c, 16, 0);
  group_product(c, 32, {}, SharedOperand{a, TransposeA}, {b, TransposeB});
}

}  // namespace mlptrain::ptx
