// 16x16 tiles for the tensor cores. A tile is four 8x8 blocks: top left, bottom left, top right, bottom right. Of each
// block, lane 4 g + t of a warp holds row g, columns 2 t and 2 t + 1.
#pragma once

#include <cstdint>
#include <type_traits>

#include "common/math.cuh"
#include "fused/layout.hpp"
#include "ptx.cuh"

namespace mlptrain::fused {

__device__ __forceinline__ int lane_index() { return threadIdx.x % kWarpSize; }
__device__ __forceinline__ int warp_index() { return threadIdx.x / kWarpSize; }

// In memory, in fp16. A block is 128 contiguous bytes, one word a lane, so that storing it and loading it, plain or
// transposed, each touch every bank once: no padding and no swizzle.
struct alignas(16) Tile {
  std::uint32_t pairs[4][kWarpSize];
};

// In a warp's registers, in fp16.
struct Fragment {
  std::uint32_t pairs[4];
};

// In a warp's registers, in fp32: values 2 b and 2 b + 1 are from block b.
struct Accumulator {
  float values[8];
};

// 0 for a value in the tile's top half, 1 in the bottom half.
__device__ __forceinline__ constexpr int half_of(int value) { return value / 2 % 2; }

// A product's right operand is two halves of 8 rows, so its blocks go top left, top right, bottom left, bottom right.
struct RightFragment {
  std::uint32_t pairs[4];
};

// Transposing swaps the two middle blocks, and so does the right operand's order. The swap is made in the addresses:
// in registers it would cost moves, as a product needs its operands in consecutive ones.
template <class Result, bool Transposed>
__device__ __forceinline__ Result load_as(const Tile& tile) {
  const int lane = lane_index();
  const bool swapped = Transposed != std::is_same_v<Result, RightFragment>;
  const uint4* row =
      reinterpret_cast<const uint4*>(&tile) + (swapped ? (lane & 7) | (lane & 8) << 1 | (lane & 16) >> 1 : lane);
  Result result;
  if constexpr (Transposed) {
    ptx::load_matrices_transposed(result.pairs, row);
  } else {
    ptx::load_matrices(result.pairs, row);
  }
  return result;
}

__device__ __forceinline__ Fragment left(const Tile& tile) { return load_as<Fragment, false>(tile); }
__device__ __forceinline__ Fragment left_transposed(const Tile& tile) { return load_as<Fragment, true>(tile); }
__device__ __forceinline__ RightFragment right(const Tile& tile) { return load_as<RightFragment, false>(tile); }
__device__ __forceinline__ RightFragment right_transposed(const Tile& tile) {
  return load_as<RightFragment, true>(tile);
}

__device__ __forceinline__ void store(Tile& tile, const Fragment& fragment) {
#pragma unroll
  for (int block = 0; block < 4; ++block) tile.pairs[block][lane_index()] = fragment.pairs[block];
}

__device__ __forceinline__ Fragment round_to_fp16(const Accumulator& from) {
  const auto& v = from.values;
  return {
      {ptx::pack_fp16(v[0], v[1]), ptx::pack_fp16(v[2], v[3]), ptx::pack_fp16(v[4], v[5]), ptx::pack_fp16(v[6], v[7])}};
}

// c += a b^T
__device__ __forceinline__ void multiply_add(Accumulator& c, const Fragment& a, const RightFragment& b) {
  auto& v = c.values;
  ptx::mma(v[0], v[1], v[2], v[3], a.pairs, b.pairs[0], b.pairs[1]);
  ptx::mma(v[4], v[5], v[6], v[7], a.pairs, b.pairs[2], b.pairs[3]);
}

// Writes a quad of a matrix's slots (one lane's part of half a tile) to the same matrix in tiles.
__device__ __forceinline__ void pack_quad(std::uint32_t* tiles, int quad, const float4& weights) {
  std::uint32_t* top = tiles + quad / kWarpSize * 2 * kWarpSize + quad % kWarpSize;
  top[0] = ptx::pack_fp16(weights.x, weights.y);
  top[kWarpSize] = ptx::pack_fp16(weights.z, weights.w);
}

}  // namespace mlptrain::fused
