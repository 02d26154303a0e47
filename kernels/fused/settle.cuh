// The second half of a round: each block updates its own slice of the parameters, and all keep the books.
#pragma once

#include "common/chunk_state.cuh"
#include "common/update.cuh"
#include "fused/feed.cuh"

namespace mlptrain::fused {

struct Slice {
  int first, end;  // In quads.
};

__device__ __forceinline__ Slice slice_of(const Arguments& arguments) {
  const int first = team_rank() * arguments.quads_per_block;
  return {first, smaller(first + arguments.quads_per_block, static_cast<int>(arguments.members.slots / 4))};
}

// The loop runs more than once only when the block is a single group, and then update_quads uses no scratch.
template <class G, class Quad>
__device__ __forceinline__ void update_slice(Shared<G>& shared, const Arguments& arguments, const Update& update,
                                             int workers) {
  const Partials<Quad> partials = {team_partials<Quad>(arguments),
                                   static_cast<std::uint32_t>(arguments.members.slots / 4), workers};
  std::uint32_t* packed = arguments.packed_weights + member_index() * (G::layout().matrix_slots() / 2);
  const Slice slice = slice_of(arguments);
#pragma unroll 1
  for (int at = slice.first; at < slice.end; at += 1 << arguments.update_lane_bits) {
    update_quads<G::kThreads>(update, partials, at, slice.end, arguments.update_lane_bits, shared.update_scratch,
                              [&](int quad, const float4& weights) {
                                if (quad < G::layout().matrix_slots() / 4) pack_quad(packed, quad, weights);
                              });
  }
}

__device__ __forceinline__ bool has_work(const Recipe& recipe, const ChunkState& state) {
  return epoch_is_trained(recipe, state.cursor) ||
         (state.cursor.status == Status::kRunning && state.cursor.step < state.stop_step);
}

// A quad of the team's squared errors, of which only the workers' are fresh.
__device__ __forceinline__ float4 load_errors(const Arguments& arguments, int quad, int workers) {
  return 4 * quad < workers ? as_float4(team_errors(arguments))[quad] : float4{};
}

// Called by one whole warp, each lane with its first quad of errors. Every block adds the errors in the same order, and
// so reaches the same state.
template <class G>
__device__ __forceinline__ void keep_books(Shared<G>& shared, const Arguments& arguments, const Pass& pass,
                                           float4 errors) {
  float sum = 0;
#pragma unroll 1
  for (int quad = lane_index(); 4 * quad < pass.workers; quad += kWarpSize) {
    errors = first_of(errors, pass.workers - 4 * quad);
    sum += (errors.x + errors.y) + (errors.z + errors.w);
    errors = load_errors(arguments, quad + kWarpSize, pass.workers);
  }
  sum = warp_sum(sum);
  if (lane_index() != 0) return;

  const Recipe& recipe = shared.plan.recipe;
  const int member = member_index();
  const MemberTable* table = team_rank() == 0 ? &arguments.members : nullptr;
  if (pass.training) {
    close_step(recipe, shared.state, sum, table, member);
  } else {
    close_epoch(recipe, shared.state, sum, table, member);
  }
  const std::int64_t next_epoch = shared.state.cursor.epoch + 1;
  if (shared.state.cursor.batch == 0) shared.orders[next_epoch & 1] = epoch_order(recipe, next_epoch);
  if (team_rank() == 0 && (arguments.part == Part::kOneSettlement || !has_work(recipe, shared.state))) {
    arguments.members.chunk_states[member] = shared.state;
  }
}

// No thread may read shared.state from the barrier before this call until the barrier after it.
// Barrier: after validation only; the verdict is in shared.state before the best weights are copied.
template <class G>
__device__ __forceinline__ void settle(Shared<G>& shared, const Arguments& arguments, const Pass& pass,
                                       const Update& update) {
  // The last warp, because it is idle while the first ones apply Adam. Its load travels with those of the partials.
  const bool book_keeper = warp_index() == G::kTiles1 - 1;
  const float4 errors = book_keeper ? load_errors(arguments, lane_index(), pass.workers) : float4{};
  if (pass.training && arguments.narrow_partials) {
    update_slice<G, uint2>(shared, arguments, update, pass.workers);
  } else if (pass.training) {
    update_slice<G, float4>(shared, arguments, update, pass.workers);
  }
  if (book_keeper) keep_books(shared, arguments, pass, errors);
  if (pass.training) return;

  __syncthreads();
  if (!keeps_weights(shared.plan.recipe, shared.state.cursor)) return;
  const Slice slice = slice_of(arguments);
  for (int quad = slice.first + threadIdx.x; quad < slice.end; quad += G::kThreads) {
    as_float4(update.parameters.best_weights)[quad] = as_float4(update.parameters.weights)[quad];
  }
}

}  // namespace mlptrain::fused
