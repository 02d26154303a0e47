// Brings a block's slabs from the resident data to shared memory, ahead of their use.
#pragma once

#include "fused/geometry.cuh"

namespace mlptrain::fused {

// The rows of one round, and this block's share: slabs rank, rank + workers, ...
struct Pass {
  bool training;
  int rows, slabs, workers;
};

__device__ __forceinline__ Pass pass_at(const Recipe& recipe, const Cursor& cursor, const Arguments& arguments) {
  const bool training = !epoch_is_trained(recipe, cursor);
  const int rows = training ? batch_size(recipe, cursor) : recipe.val_rows;
  const int slabs = ceil_div(rows, kSlabRows);
  return {training, rows, slabs, worker_count(slabs, team_size(), arguments.slabs_per_block)};
}

// Where the cursor will stand once the round under way is settled, if the member goes on.
__device__ __forceinline__ Cursor foresee(const Recipe& recipe, Cursor cursor) {
  const bool training = !epoch_is_trained(recipe, cursor);
  if (training) count_step(cursor, 0);
  if (!training || (epoch_is_trained(recipe, cursor) && recipe.val_rows == 0)) {
    ++cursor.epoch;
    cursor.batch = 0;
  }
  return cursor;
}

// Bit 16 layer + 8 r + v says that dropout keeps value v of this lane's accumulator for row tile r.
template <class G>
__device__ __forceinline__ std::uint32_t draw_keep_bits(const Recipe& recipe, const Cursor& cursor, const Pass& pass,
                                                        int slab) {
  if (!pass.training || recipe.drop_threshold == 0) return ~0U;
  std::uint32_t bits = 0;
#pragma unroll
  for (int layer = 0; layer < 2; ++layer) {
    if (layer == 1 && !in_layer2<G>()) break;
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const int unit = warp_index() * kTileSide + 8 * half + lane_index() / 4;
      const RandomWords draws = dropout_draws(recipe.seed, cursor.step, layer, unit, slab, lane_index() % 4);
#pragma unroll
      for (int i = 0; i < 8; ++i) {
        if (draw_keeps(draws.word[i / 2], i % 2, recipe.drop_threshold)) {
          bits |= 1U << (16 * layer + i / 2 * 4 + 2 * half + i % 2);
        }
      }
    }
  }
  return bits;
}

// One thread's part of a slab on its way from L2. As many threads share a row as the block has warps; half a warp
// covers 8 rows by 8 inputs, which is one block of a tile. Each of the three stages waits for the one before.
template <class G>
class Fetch {
 public:
  __device__ __forceinline__ void locate(const Shared<G>& shared, const Cursor& cursor, const Pass& pass, int slab) {
    const MemberPlan& plan = shared.plan;
    const int position = slab * kSlabRows + row();
    source_ = kNoRow;
    if (position >= pass.rows) return;
    std::uint32_t place = position;
    if (pass.training) place += batch_start(plan.recipe, cursor);
    if (pass.training && plan.recipe.shuffle) place = shared.orders[cursor.epoch & 1](place);
    source_ = (pass.training ? plan.train_rows : plan.val_rows)[place];
  }

  // Rows past the pass's end come out as zeros.
  __device__ __forceinline__ void load(const DataView& data) {
    const bool present = source_ != kNoRow;
    const float* record = data.records + static_cast<std::size_t>(present ? source_ : 0) * data.stride;
#pragma unroll
    for (int i = 0; i < kQuads; ++i) {
      inputs_[i] = present && 4 * share(i) < data.inputs ? as_float4(record)[share(i)] : float4{};
    }
#pragma unroll
    for (int i = 0; i < kTargets; ++i) {
      targets_[i] = present && share(i) < data.outputs ? record[data.inputs + share(i)] : 0;
    }
  }

  __device__ __forceinline__ void stage(StagedSlab<G>& to, const DataView& data) const {
#pragma unroll
    for (int i = 0; i < kQuads; ++i) {
      const int column = 4 * share(i);
      const float4 x = first_of(inputs_[i], data.inputs - column);  // Targets may follow in the quad.
      auto& block = to.x[row() / kTileSide][column / kTileSide].pairs[column / 8 % 2 * 2 + row() / 8 % 2];
      reinterpret_cast<uint2*>(block)[row() % 8 * 2 + share(i) % 2] = {ptx::pack_fp16(x.x, x.y),
                                                                       ptx::pack_fp16(x.z, x.w)};
    }
#pragma unroll
    for (int i = 0; i < kTargets; ++i) {
      if (share(i) < data.outputs) to.targets[share(i)][row()] = targets_[i];
    }
  }

 private:
  static constexpr RowIndex kNoRow = -1;
  static constexpr int kSharers = G::kThreads / kSlabRows;
  static constexpr int kQuads = G::kInputs / 4 / kSharers;
  static constexpr int kTargets = kMaxOutputs / kSharers;
  static_assert(kQuads * kSharers * 4 == G::kInputs && kTargets * kSharers == kMaxOutputs);

  __device__ __forceinline__ static int row() { return threadIdx.x / (8 * kSharers) * 8 + threadIdx.x % 8; }
  __device__ __forceinline__ static int share(int i) { return threadIdx.x / 8 % kSharers + i * kSharers; }

  RowIndex source_ = kNoRow;
  float4 inputs_[kQuads] = {};
  float targets_[kTargets] = {};
};

// None of this depends on the weights, so a pass's first two slabs are prepared while the team's barriers are open,
// about half in each. From then on, while one slab is worked on, the next is loading and the one after has been
// located.
template <class G>
class Feed {
 public:
  // During the barrier before the last round is settled; `cursor` is foreseen.
  __device__ __forceinline__ void look_ahead(const Shared<G>& shared, const Cursor& cursor, const Pass& pass) {
    if (team_rank() >= pass.workers) return;
    first_.locate(shared, cursor, pass, team_rank());
    if (team_rank() + pass.workers < pass.slabs) next_.locate(shared, cursor, pass, team_rank() + pass.workers);
    keep_bits_ = draw_keep_bits<G>(shared.plan.recipe, cursor, pass, team_rank());
  }

  // During the barrier after it, in a worker.
  __device__ __forceinline__ void stage_first(Shared<G>& shared, const DataView& data, const Pass& pass) {
    first_.load(data);
    if (team_rank() + pass.workers < pass.slabs) load_next(shared, data, pass, team_rank() + pass.workers);
    first_.stage(shared.staged[0], data);
  }

  // Stages the slab that follows `slab` in this block, if there is one.
  __device__ __forceinline__ void advance(Shared<G>& shared, int side, const DataView& data, const Pass& pass,
                                          int slab) {
    if (slab + pass.workers >= pass.slabs) return;
    next_.stage(shared.staged[side], data);
    keep_bits_ = next_keep_bits_;
    if (slab + 2 * pass.workers < pass.slabs) load_next(shared, data, pass, slab + 2 * pass.workers);
  }

  // Of the slab staged last.
  [[nodiscard]] __device__ __forceinline__ std::uint32_t keep_bits() const { return keep_bits_; }

 private:
  __device__ __forceinline__ void load_next(const Shared<G>& shared, const DataView& data, const Pass& pass, int slab) {
    next_.load(data);
    if (slab + pass.workers < pass.slabs) next_.locate(shared, shared.state.cursor, pass, slab + pass.workers);
    next_keep_bits_ = draw_keep_bits<G>(shared.plan.recipe, shared.state.cursor, pass, slab);
  }

  Fetch<G> first_, next_;
  std::uint32_t keep_bits_ = 0, next_keep_bits_ = 0;
};

}  // namespace mlptrain::fused
