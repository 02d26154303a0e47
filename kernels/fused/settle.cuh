// The second half of a round: each block updates its own slice of the parameters, and all keep the books.
#pragma once

#include "common/tally.cuh"
#include "common/update.cuh"
#include "fused/feed.cuh"

namespace mlptrain::fused {

struct Slice {
  int first, end;  // In quads.
};

__device__ __forceinline__ Slice slice_of(const Arguments& arguments, int rank) {
  const int first = rank * arguments.quads_per_block;
  return {first, smaller(first + arguments.quads_per_block, static_cast<int>(arguments.members.slots / 4))};
}

// The loop runs more than once only when the block is a single group, and then update_quads uses no scratch.
template <class G, class Quad>
__device__ __forceinline__ void update_slice(Shared<G>& shared, const Arguments& arguments, const Update& update,
                                             int workers, int member, int rank) {
  const std::size_t stride = arguments.members.slots / 4;
  const Quad* first = reinterpret_cast<const Quad*>(arguments.partials) + (blockIdx.x - rank) * stride;
  std::uint32_t* packed = arguments.packed_weights + member * (G::layout().matrix_slots() / 2);
  const Slice slice = slice_of(arguments, rank);
  for (int at = slice.first; at < slice.end; at += arguments.update_lanes) {
    update_quads<G::kThreads>(update, Partials<Quad>{first, stride, workers}, at, slice.end, arguments.update_lanes,
                              shared.update_scratch, [&](int quad, const float4& weights) {
                                if (quad < G::layout().matrix_slots() / 4) pack_quad(packed, quad, weights);
                              });
  }
}

__device__ __forceinline__ bool has_work(const Recipe& recipe, const Tally& tally) {
  return epoch_is_trained(recipe, tally.cursor) ||
         (tally.cursor.status == Status::kRunning && tally.cursor.step < tally.stop_step);
}

// Called by one whole warp. Every block adds the workers' errors in the same order, and so reaches the same tally.
template <class G>
__device__ __forceinline__ void keep_books(Shared<G>& shared, const Arguments& arguments, const Pass& pass, int member,
                                           int rank) {
  const float* errors = arguments.squared_errors + (blockIdx.x - rank);
  float sum = 0;
#pragma unroll 4
  for (int worker = lane_index(); worker < pass.workers; worker += kWarpSize) sum += errors[worker];
  sum = warp_sum(sum);
  if (lane_index() != 0) return;

  const Recipe& recipe = shared.plan.recipe;
  const MemberTable* table = rank == 0 ? &arguments.members : nullptr;
  if (pass.training) {
    close_step(recipe, shared.tally, sum, table, member);
  } else {
    close_epoch(recipe, shared.tally, sum, table, member);
  }
  if (shared.tally.cursor.batch == 0) shared.order = epoch_order(recipe, shared.tally.cursor.epoch);
  if (rank == 0 && (arguments.part == Part::kOneSettlement || !has_work(recipe, shared.tally))) {
    arguments.members.tallies[member] = shared.tally;
  }
}

// No thread may read shared.tally from the barrier before this call until the barrier after it.
// Barrier: after validation only; the verdict is in shared.tally before the best weights are copied.
template <class G>
__device__ __forceinline__ void settle(Shared<G>& shared, const Arguments& arguments, const Pass& pass,
                                       const Update& update, int member, int rank) {
  if (pass.training && arguments.narrow_partials) {
    update_slice<G, uint2>(shared, arguments, update, pass.workers, member, rank);
  } else if (pass.training) {
    update_slice<G, float4>(shared, arguments, update, pass.workers, member, rank);
  }
  // The last warp, because it has nothing to do while the first ones apply Adam.
  if (warp_index() == G::kTiles1 - 1) keep_books(shared, arguments, pass, member, rank);
  if (pass.training) return;

  __syncthreads();
  if (!keeps_weights(shared.plan.recipe, shared.tally.cursor)) return;
  const Slice slice = slice_of(arguments, rank);
  for (int quad = slice.first + threadIdx.x; quad < slice.end; quad += G::kThreads) {
    quads(update.parameters.best_weights)[quad] = quads(update.parameters.weights)[quad];
  }
}

}  // namespace mlptrain::fused
