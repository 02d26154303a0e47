// fp16 matrices in shared memory and in registers, and their products on the tensor cores.
//
// A matrix is made of 8x8 blocks, and a tile is four of them: top left, bottom left, top right, bottom right. Of each
// block, lane 4 g + t of a warp holds row g, columns 2 t and 2 t + 1.
#pragma once

#include <cstdint>

#include "common/math.cuh"
#include "fused/layout.hpp"
#include "ptx.cuh"

namespace mlptrain::fused {

inline constexpr int kWarpgroupWarps = 4;
inline constexpr int kBlockBytes = 8 * 8 * 2;

__device__ __forceinline__ int lane_index() { return threadIdx.x % kWarpSize; }

// A block is 128 contiguous bytes, one word a lane. Storing it and loading it, plain or transposed, each touch every
// bank once, and wgmma reads this layout as it is.
template <int Rows, int Columns>
struct alignas(kBlockBytes) Matrix {
  std::uint32_t blocks[Rows / 8][Columns / 8][kWarpSize];
};

// A tile in a warp's registers, a word for each block.
using Fragment = uint4;

// 16 rows of fp32 sums in a warp's registers. Values 8 c to 8 c + 7 are tile c, two for each block.
template <int Columns>
struct Accumulator {
  float values[Columns / 2];

  // Each row filled with one value: this lane's two rows are g and g + 8.
  __device__ __forceinline__ static Accumulator of_rows(float upper, float lower) {
    Accumulator filled;
#pragma unroll
    for (int i = 0; i < Columns / 2; ++i) filled.values[i] = i / 2 % 2 == 0 ? upper : lower;
    return filled;
  }
};

// A matrix as a factor of c[m, n] = sum over k of a[m, k] b[n, k]. Its free index (m or n) advances by a block every
// FreeBytes, and k every SumBytes.
template <int FreeBytes, int SumBytes, bool Transposed>
struct Operand {
  static constexpr bool kTransposed = Transposed;
  const char* first;

  // The same, starting so many tiles further along each index.
  [[nodiscard]] __device__ __forceinline__ Operand from(int free_tile, int sum_tile) const {
    return {first + 2 * free_tile * FreeBytes + 2 * sum_tile * SumBytes};
  }

  // The first tile, for mma's left side, and for its right side as two halves of eight values of n.
  [[nodiscard]] __device__ __forceinline__ Fragment left() const {
    return load(lane_index() / 8 % 2, lane_index() / 16);
  }
  [[nodiscard]] __device__ __forceinline__ uint4 right() const { return load(lane_index() / 16, lane_index() / 8 % 2); }

  [[nodiscard]] __device__ __forceinline__ std::uint64_t descriptor(int free_tile, int sum_tile) const {
    return ptx::matrix_descriptor(first, SumBytes, FreeBytes) + (free_tile * FreeBytes + sum_tile * SumBytes) / 8;
  }

 private:
  [[nodiscard]] __device__ __forceinline__ uint4 load(int free_block, int sum_block) const {
    return ptx::load_matrices<Transposed>(first +
                                          (free_block * FreeBytes + sum_block * SumBytes + lane_index() % 8 * 16));
  }
};

// With the rows as the free index.
template <int Rows, int Columns>
__device__ __forceinline__ Operand<Columns / 8 * kBlockBytes, kBlockBytes, false> plain(
    const Matrix<Rows, Columns>& m) {
  return {reinterpret_cast<const char*>(&m)};
}

// With the columns as the free index.
template <int Rows, int Columns>
__device__ __forceinline__ Operand<kBlockBytes, Columns / 8 * kBlockBytes, true> transposed(
    const Matrix<Rows, Columns>& m) {
  return {reinterpret_cast<const char*>(&m)};
}

template <int Rows, int Columns>
__device__ __forceinline__ void store_tile(Matrix<Rows, Columns>& to, int row_tile, int column_tile,
                                           const Fragment& tile) {
  const int lane = lane_index();
  const auto block = [&](int i) { return to.blocks[2 * row_tile + i % 2][2 * column_tile + i / 2]; };
  if (ptx::is_hopper()) {
    ptx::store_matrices(block(lane / 8) + lane % 8 * 4, tile);
  } else {
    block(0)[lane] = tile.x;
    block(1)[lane] = tile.y;
    block(2)[lane] = tile.z;
    block(3)[lane] = tile.w;
  }
}

// One tile of c += a b^T; `b` is from Operand::right.
__device__ __forceinline__ void multiply_tile(float* c, const Fragment& a, const uint4& b) {
  ptx::mma(c, a, b.x, b.y);
  ptx::mma(c + 4, a, b.z, b.w);
}

// c += a b^T with mma, over Depth tiles of k; left(k) gives the warp's tile of a.
template <int Depth, int Columns, class Left, class B>
__device__ __forceinline__ void multiply(Accumulator<Columns>& c, Left left, const B& b) {
#pragma unroll
  for (int k = 0; k < Depth; ++k) {
    const Fragment a = left(k);
#pragma unroll
    for (int n = 0; n < Columns / kTileSide; ++n) multiply_tile(c.values + 8 * n, a, b.from(n, k).right());
  }
}

// Products that may run in the background. With mma, every warp loads the whole of b. With wgmma the four warps of a
// warpgroup, which must all call, share one load, and no operand in shared memory passes through registers.
template <bool MayUseWgmma>
struct Products {
  __device__ __forceinline__ static bool wgmma() { return MayUseWgmma && ptx::is_hopper(); }

  // After storing operands, and before the barrier that hands them to other warps.
  __device__ __forceinline__ static void fence_operands() {
    if (wgmma()) ptx::fence_for_wgmma();
  }

  // Starts c += a b^T, with a in registers.
  template <int Columns, int Depth, class B>
  __device__ __forceinline__ static void start(Accumulator<Columns>& c, const Fragment (&a)[Depth], const B& b) {
    if (!wgmma()) return multiply<Depth>(c, [&](int k) { return a[k]; }, b);
    constexpr int kWidth = Columns % 64 == 0 ? 64 : 32;
    pin(c);
    ptx::wgmma_begin();
#pragma unroll
    for (int k = 0; k < Depth; ++k) {
#pragma unroll
      for (int n = 0; n < Columns; n += kWidth) {
        ptx::wgmma<kWidth, B::kTransposed>(c.values + n / 2, a[k], b.descriptor(n / kTileSide, k));
      }
    }
    ptx::wgmma_commit();
  }

  // The same with a in shared memory, of which this warp takes row tile `warp`. Without Add, c = a b^T.
  template <int Depth, bool Add, class A, class B>
  __device__ __forceinline__ static void start(Accumulator<32>& c, int warp, const A& a, const B& b) {
    if (!wgmma()) {
      if (!Add) c = {};
      return multiply<Depth>(c, [&](int k) { return a.from(warp, k).left(); }, b);
    }
    const A rows = a.from(warp & -kWarpgroupWarps, 0);
    if (Add) pin(c);
    ptx::wgmma_begin();
    ptx::wgmma_shared<A::kTransposed, B::kTransposed, Add>(c.values, rows.descriptor(0, 0), b.descriptor(0, 0));
#pragma unroll
    for (int k = 1; k < Depth; ++k) {
      ptx::wgmma_shared<A::kTransposed, B::kTransposed, true>(c.values, rows.descriptor(0, k), b.descriptor(0, k));
    }
    ptx::wgmma_commit();
  }

  // Waits for c, after which `Later` more products were started.
  template <int Later = 0, int Columns>
  __device__ __forceinline__ static void finish(Accumulator<Columns>& c) {
    if (!wgmma()) return;
    ptx::wgmma_wait<Later>();
    pin(c);
  }

 private:
  template <int Columns>
  __device__ __forceinline__ static void pin(Accumulator<Columns>& c) {
#pragma unroll
    for (float& value : c.values) ptx::pin_register(value);
  }
};

}  // namespace mlptrain::fused
