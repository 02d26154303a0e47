// The sizes of one compiled form of the fused kernel, and its shared memory.
#pragma once

#include "fused/fused.hpp"
#include "fused/tile.cuh"

namespace mlptrain::fused {

inline constexpr int kRowTiles = kSlabRows / kTileSide;

__device__ __forceinline__ int member_index() { return blockIdx.y; }
__device__ __forceinline__ int team_rank() { return blockIdx.x; }
__device__ __forceinline__ int team_size() { return gridDim.x; }

// The team's partial gradients; Quad is float4, or uint2 for four bf16 values.
template <class Quad>
__device__ __forceinline__ Quad* team_partials(const Arguments& arguments) {
  return reinterpret_cast<Quad*>(arguments.partials) + member_index() * team_size() * (arguments.members.slots / 4);
}

__device__ __forceinline__ float* team_errors(const Arguments& arguments) {
  return arguments.squared_errors + member_index() * round_up(team_size(), 4);
}

template <int Inputs, int Hidden1, int Hidden2>
struct Geometry {
  static constexpr int kInputs = Inputs;
  static constexpr int kHidden1 = Hidden1;
  static constexpr int kHidden2 = Hidden2;
  static constexpr int kInputTiles = Inputs / kTileSide;
  static constexpr int kTiles1 = Hidden1 / kTileSide;  // Warp w owns units [16 w, 16 w + 16) of both hidden layers.
  static constexpr int kTiles2 = Hidden2 / kTileSide;
  static constexpr int kThreads = kTiles1 * kWarpSize;

  MLPTRAIN_HD static constexpr Layout layout() { return {Inputs, Hidden1, Hidden2}; }

  static_assert(Inputs % kTileSide == 0 && Hidden1 % kTileSide == 0 && Hidden2 % kTileSide == 0);
  static_assert(Hidden2 <= Hidden1, "the first layer decides the number of warps");
  static_assert((kThreads & (kThreads - 1)) == 0, "update_quads groups threads by powers of two");
  static_assert(kSlabRows == kWarpSize, "a lane stands for a row when errors are formed");
};

// Whether this warp has units in the second hidden layer.
template <class G>
__device__ __forceinline__ bool in_layer2() {
  return G::kTiles2 == G::kTiles1 || warp_index() < G::kTiles2;
}

// The parameters that stay in fp32, in the order of their slots.
template <class G>
struct alignas(16) Vectors {
  float b1[G::kHidden1], b2[G::kHidden2], b3[kMaxOutputs], w3[kMaxOutputs][G::kHidden2];
  static_assert(G::layout().w3() - G::layout().b1() == G::kHidden1 + G::kHidden2 + kMaxOutputs);
};

template <class G>
struct Matrices {
  Tile w1[G::kTiles1][G::kInputTiles], w2[G::kTiles2][G::kTiles1];
};

template <class G>
struct StagedSlab {
  Tile x[kRowTiles][G::kInputTiles];  // [row, input]
  float targets[kMaxOutputs][kSlabRows];
};

template <class G>
struct Shared {
  Matrices<G> matrices;
  Vectors<G> vectors, vector_gradients;
  StagedSlab<G> staged[2];                                     // The next is written while this one is still read.
  Tile h1[G::kTiles1][kRowTiles], dz2[G::kTiles2][kRowTiles];  // [unit, row]
  float output_terms[kMaxOutputs][G::kTiles2][kWarpSize];      // Each warp's share of each row's prediction.
  float b3_terms[kMaxOutputs][kWarpSize];
  float4 update_scratch[G::kThreads];

  // Every block of a team keeps the same books, and so takes the same decisions without being told.
  MemberPlan plan;
  ChunkState state;
  Permutation orders[2];  // Of this epoch and the next, by parity.
};

}  // namespace mlptrain::fused
