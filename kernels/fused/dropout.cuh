// A compute lane's 32 dropout decisions for one slab, as one word. Support warps draw it and compute warps apply it.
//
// The lane has two units by eight rows in each layer. Byte 2 h + e of the word is for its unit g + 8 h and the rows
// 8 j + 2 t + e; there, bit 7 - (4 layer + j) is set if the value is kept.
#pragma once

#include "core/training_constants.hpp"
#include "fused/matrix.cuh"

namespace mlptrain::fused {

inline constexpr std::uint32_t kKeepAll = ~0U;

// Philox4x32-10 as two wide products and two three-way XORs a round. Dropout's draws are a quarter of a pass's
// instructions, and from the library's C they come out as twice as much PTX.
struct DevicePhilox {
  __device__ __forceinline__ RandomWords operator()(RandomWords counter, std::uint32_t key0, std::uint32_t key1) const {
#pragma unroll
    for (int round = 0; round < 10; ++round, key0 += PHILOX_W32_0, key1 += PHILOX_W32_1) {
      const uint2 first = ptx::multiply_wide<PHILOX_M4x32_0>(counter.word[0]);
      const uint2 second = ptx::multiply_wide<PHILOX_M4x32_1>(counter.word[2]);
      counter = {{ptx::exclusive_or(second.y, counter.word[1], key0), second.x,
                  ptx::exclusive_or(first.y, counter.word[3], key1), first.x}};
    }
    return counter;
  }
};

// draw_keeps for both halves of a word at once, in bits 15 and 31: the carry out of draw + (65536 - threshold).
__device__ __forceinline__ std::uint32_t both_keep(std::uint32_t draws, std::uint32_t threshold) {
  constexpr std::uint32_t kLowBits = 0x7fff7fff;
  const std::uint32_t complement = (0x10000 - threshold) * 0x10001;
  return ptx::majority(draws, complement, (draws & kLowBits) + (complement & kLowBits));
}

// One layer's bits for this lane of compute warp `tile`. The threshold must be above zero.
__device__ __forceinline__ std::uint32_t draw_keep_bits(std::uint64_t seed, std::uint32_t threshold, std::int64_t step,
                                                        int slab, int layer, int tile) {
  const int unit = tile * kTileSide + lane_index() / 4;
  const RandomWords upper = dropout_draws<DevicePhilox>(seed, step, layer, unit, slab, lane_index() % 4);
  const RandomWords lower = dropout_draws<DevicePhilox>(seed, step, layer, unit + 8, slab, lane_index() % 4);
  std::uint32_t bits = 0;
#pragma unroll
  for (int j = 0; j < 4; ++j) {
    const std::uint32_t top_bytes =
        ptx::permute_bytes(both_keep(upper.word[j], threshold), both_keep(lower.word[j], threshold), 0x7531);
    bits |= (top_bytes & 0x80808080) >> (4 * layer + j);
  }
  return bits;
}

// ReLU and dropout on one row tile of a warp's pre-activations, without dropout's scale.
__device__ __forceinline__ Fragment activate(const Accumulator<kSlabRows>& z, int row_tile, int layer,
                                             std::uint32_t keep_bits) {
  const auto block = [&](int i) {
    const float* pair = z.values + 8 * row_tile + 2 * i;
    const std::uint32_t at_top = keep_bits << (4 * layer + 2 * row_tile + i / 2);
    return ptx::pack_fp16_relu(pair[0], pair[1]) & ptx::permute_bytes(at_top, 0, i % 2 == 0 ? 0x9988 : 0xbbaa);
  };
  return {block(0), block(1), block(2), block(3)};
}

// The gradient through both: it passes exactly where the activation `h` is not zero.
__device__ __forceinline__ Fragment activate_backward(const Accumulator<kSlabRows>& dh, int row_tile,
                                                      const Fragment& h) {
  const auto block = [&](int i, std::uint32_t activations) {
    const float* pair = dh.values + 8 * row_tile + 2 * i;
    return ptx::pack_fp16(pair[0], pair[1]) & ptx::positive_mask(activations);
  };
  return {block(0, h.x), block(1, h.y), block(2, h.z), block(3, h.w)};
}

}  // namespace mlptrain::fused
