// The tensor-core products of the deep kernel. Lane l is (group, quarter) = (l / 4, l % 4). Of a result, it holds lines
// `group` and `group` + 8, and in every eight columns those numbered 2 quarter and 2 quarter + 1.
#pragma once

#include "common/math.cuh"
#include "deep/deep.hpp"
#include "ptx.cuh"

namespace mlptrain::deep {

__device__ __forceinline__ int lane_group() { return threadIdx.x % kWarpSize / 4; }
__device__ __forceinline__ int lane_quarter() { return threadIdx.x % 4; }

// Values in shared memory: a line for each unit, and a column for each row of the batch.
template <int Slabs>
struct Lines {
  static constexpr int kRows = Slabs * kSlabRows;

  // A warp's 16 lines: [eight columns][2 * (line / 8) + column % 2]
  using Sums = float[kRows / 8][4];

  std::uint16_t* first;

  [[nodiscard]] __device__ __forceinline__ Lines from(int line) const { return {first + line * line_halves(Slabs)}; }

  [[nodiscard]] __device__ __forceinline__ std::uint32_t& pair(int line, int column) const {
    return *reinterpret_cast<std::uint32_t*>(first + line * line_halves(Slabs) + column);
  }

  // The pair that goes with sums[eight][2 * half] and the next.
  [[nodiscard]] __device__ __forceinline__ std::uint32_t& own_pair(int half, int eight) const {
    return pair(8 * half + lane_group(), 8 * eight + 2 * lane_quarter());
  }

  // 16 lines by 16 columns, as four blocks of 8 by 8: down first, and then across.
  template <bool Transposed>
  [[nodiscard]] __device__ __forceinline__ uint4 tile(int line, int column) const {
    const int lane = threadIdx.x % kWarpSize;
    return ptx::load_matrices<Transposed>(&pair(line + lane % 16, column + lane / 16 * 8));
  }
};

// The 16 by 16 tile of a row-major matrix at `corner`, or its transpose, as a left operand. Weights come straight from
// global memory: a warp uses each tile once, for all its rows, and the way back finds them in the first-level cache.
template <bool Transposed>
__device__ __forceinline__ uint4 load_weights(const std::uint16_t* corner, int stride) {
  const auto word = [&](int down, int across) -> std::uint32_t {
    const int row = lane_group() + down, column = 2 * lane_quarter() + across;
    if (Transposed) return corner[column * stride + row] | std::uint32_t{corner[(column + 1) * stride + row]} << 16;
    return *reinterpret_cast<const std::uint32_t*>(corner + row * stride + column);
  };
  return {word(0, 0), word(8, 0), word(0, 8), word(8, 8)};
}

// sums += 16 rows of the weights, or of their transpose, times `depth` lines.
template <bool Transposed, int Slabs>
__device__ __forceinline__ void multiply(typename Lines<Slabs>::Sums& sums, const std::uint16_t* weights, int stride,
                                         Lines<Slabs> lines, int depth) {
  constexpr int kAhead = Transposed ? 4 : 8;  // Tiles that are asked for before the first is used.
#pragma unroll 1
  for (int first = 0; first < depth; first += kAhead * kTile) {
    uint4 tiles[kAhead];
#pragma unroll
    for (int i = 0; i < kAhead; ++i) {
      const int k = first + i * kTile;
      tiles[i] = k < depth ? load_weights<Transposed>(weights + (Transposed ? k * stride : k), stride) : uint4{};
    }
#pragma unroll
    for (int i = 0; i < kAhead; ++i) {
      if (first + i * kTile >= depth) break;
#pragma unroll
      for (int column = 0; column < Lines<Slabs>::kRows; column += kTile) {
        const uint4 values = lines.template tile<true>(first + i * kTile, column);
        ptx::mma(sums[column / 8], tiles[i], values.x, values.y);
        ptx::mma(sums[column / 8 + 1], tiles[i], values.z, values.w);
      }
    }
  }
}

// 16 columns of a weight gradient [units, stride]: `units` lines of dz times the transpose of 16 lines of inputs.
template <int Slabs>
__device__ __forceinline__ void add_weight_gradient(float* gradient, int stride, Lines<Slabs> dz, int units,
                                                    Lines<Slabs> inputs, bool first) {
  uint4 right[2 * Slabs];
#pragma unroll
  for (int i = 0; i < 2 * Slabs; ++i) right[i] = inputs.template tile<false>(0, i * kTile);
#pragma unroll 2
  for (int unit = 0; unit < units; unit += kTile) {
    const auto own = [&](int i) {
      const int row = unit + lane_group() + i % 2 * 8, column = i / 2 * 8 + 2 * lane_quarter();
      return reinterpret_cast<float2*>(gradient + row * stride + column);
    };
    float2 earlier[4];
#pragma unroll
    for (int i = 0; i < 4; ++i) earlier[i] = first ? float2{} : *own(i);
    float sums[8] = {};
#pragma unroll
    for (int i = 0; i < 2 * Slabs; ++i) {
      const uint4 left = dz.template tile<false>(unit, i * kTile);
      ptx::mma(sums, left, right[i].x, right[i].z);
      ptx::mma(sums + 4, left, right[i].y, right[i].w);
    }
#pragma unroll
    for (int i = 0; i < 4; ++i) *own(i) = {earlier[i].x + sums[2 * i], earlier[i].y + sums[2 * i + 1]};
  }
}

}  // namespace mlptrain::deep
