// The fused kernel, as the host sees it.
#pragma once

#include <span>

#include "common/views.hpp"
#include "fused/layout.hpp"

namespace mlptrain::fused {

// Training goes in rounds: a pass over a batch or over the validation rows, then settling its result.
enum class Part : std::int32_t {
  kAllRounds,  // The whole chunk, with barriers between the blocks of a team.
  kOnePass,    // These two alternate as the nodes of a graph, whose edges stand in for the barriers.
  kOneSettlement
};

inline constexpr int kBarrierWords = 32;  // Each team's counter has a cache line to itself.

// Each member is trained by its own team of blocks: the grid is [member, rank in the team].
struct Arguments {
  DataView data;
  MemberTable members;
  std::uint32_t* packed_weights;  // [member, matrix slots / 2]: W1 and W2 in fp16, as tiles.
  float* partials;                // [member, rank, slot]
  float* squared_errors;          // [member, ranks rounded up to a quad]
  ChunkState* handover;           // [member]: from a kOnePass to the kOneSettlement that overwrites the original.
  std::uint32_t* barriers;        // [member, kBarrierWords], zero at launch.

  int slabs_per_block;
  int quads_per_block;   // Each block applies Adam to this many,
  int update_lane_bits;  // two to the power of this at a time.
  bool narrow_partials;
  Part part;
};

// Up to this many slabs, a block each costs less than any saving on partial gradients.
inline constexpr int kFewSlabs = 32;

// The blocks of a team that take part in a pass: no more than make it shorter, since each adds a partial gradient.
MLPTRAIN_HD int worker_count(int slabs, int team_blocks, int slabs_per_block) {
  const int wanted = slabs <= kFewSlabs ? 1 : slabs_per_block;
  const int needed = ceil_div(slabs, team_blocks);
  return ceil_div(slabs, needed > wanted ? needed : wanted);
}

struct Kernel {
  Layout layout;
  int threads;
  std::size_t shared_bytes;
  void (*entry)(Arguments);
};

// The compiled sizes, cheapest first.
std::span<const Kernel> kernels();

// Makes one member's packed weights from its master weights.
void launch_pack(const float* weights, std::uint32_t* packed, int matrix_slots, cudaStream_t stream);

}  // namespace mlptrain::fused
