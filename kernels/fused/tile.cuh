// 16x16 tiles for the tensor cores. A tile is four 8x8 blocks: top left, bottom left, top right, bottom right. Of each
// block, lane 4 g + t of a warp holds row g, columns 2 t and 2 t + 1.
#pragma once

#include <cstdint>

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

__device__ __forceinline__ Fragment load(const Tile& tile) {
  Fragment fragment;
  ptx::load_matrices(fragment.pairs, reinterpret_cast<const uint4*>(&tile) + lane_index());
  return fragment;
}

__device__ __forceinline__ Fragment load_transposed(const Tile& tile) {
  std::uint32_t blocks[4];
  ptx::load_matrices_transposed(blocks, reinterpret_cast<const uint4*>(&tile) + lane_index());
  return {{blocks[0], blocks[2], blocks[1], blocks[3]}};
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
__device__ __forceinline__ void multiply_add(Accumulator& c, const Fragment& a, const Fragment& b) {
  auto& v = c.values;
  ptx::mma(v[0], v[1], v[2], v[3], a.pairs, b.pairs[0], b.pairs[2]);
  ptx::mma(v[4], v[5], v[6], v[7], a.pairs, b.pairs[1], b.pairs[3]);
}

// Writes a quad of a matrix's slots (one lane's part of half a tile) to the same matrix in tiles.
__device__ __forceinline__ void pack_quad(std::uint32_t* tiles, int quad, const float4& weights) {
  std::uint32_t* top = tiles + quad / kWarpSize * 2 * kWarpSize + quad % kWarpSize;
  top[0] = ptx::pack_fp16(weights.x, weights.y);
  top[kWarpSize] = ptx::pack_fp16(weights.z, weights.w);
}

}  // namespace mlptrain::fused
