// Brings a block's slabs from the resident data to shared memory, ahead of their use.
#pragma once

#include "fused/geometry.cuh"

namespace mlptrain::fused {

// The rows of one round, and this block's share: slabs rank, rank + workers, ...
struct Pass {
  bool training;
  int rows, slabs, workers;
};

template <class G>
__device__ __forceinline__ Pass next_pass(const Shared<G>& shared, const Arguments& arguments) {
  const Recipe& recipe = shared.plan.recipe;
  const bool training = !epoch_is_trained(recipe, shared.tally.cursor);
  const int rows = training ? batch_size(recipe, shared.tally.cursor) : recipe.val_rows;
  const int slabs = ceil_div(rows, kSlabRows);
  return {training, rows, slabs, worker_count(slabs, team_size(), arguments.slabs_per_block)};
}

// Bit 16 layer + 8 r + v says that dropout keeps value v of this lane's accumulator for row tile r.
template <class G>
__device__ __forceinline__ std::uint32_t draw_keep_bits(const Recipe& recipe, std::int64_t step, int slab) {
  std::uint32_t bits = 0;
#pragma unroll
  for (int layer = 0; layer < 2; ++layer) {
    if (layer == 1 && !in_layer2<G>()) break;
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const int unit = warp_index() * kTileSide + 8 * half + lane_index() / 4;
      const RandomWords draws = dropout_draws(recipe.seed, step, layer, unit, slab, lane_index() % 4);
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
// covers 8 rows by 8 inputs, which is one block of a tile.
template <class G>
class Fetched {
 public:
  // Rows past the pass's end come out as zeros.
  __device__ __forceinline__ void fetch(const Shared<G>& shared, const DataView& data, const Pass& pass, int slab) {
    const Recipe& recipe = shared.plan.recipe;
    const Cursor& cursor = shared.tally.cursor;
    const int position = slab * kSlabRows + row();
    const bool present = position < pass.rows;
    RowIndex source = 0;
    if (present && pass.training) {
      const int place = batch_start(recipe, cursor) + position;
      source = shared.plan.train_rows[recipe.shuffle ? shared.order(place) : place];
    } else if (present) {
      source = shared.plan.val_rows[position];
    }
    // Drawn here, while the row's number is on its way.
    keep_bits_ = pass.training && recipe.drop_threshold > 0 ? draw_keep_bits<G>(recipe, cursor.step, slab) : ~0U;

    const float* record = data.records + static_cast<std::size_t>(source) * data.stride;
#pragma unroll
    for (int i = 0; i < kQuads; ++i) {
      inputs_[i] = present && 4 * share(i) < data.inputs ? quads(record)[share(i)] : float4{};
    }
#pragma unroll
    for (int i = 0; i < kTargets; ++i) {
      targets_[i] = present && share(i) < data.outputs ? record[data.inputs + share(i)] : 0;
    }
  }

  // Returns the slab's keep bits.
  __device__ __forceinline__ std::uint32_t stage(StagedSlab<G>& to, const DataView& data) const {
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
    return keep_bits_;
  }

 private:
  static constexpr int kSharers = G::kThreads / kSlabRows;
  static constexpr int kQuads = G::kInputs / 4 / kSharers;
  static constexpr int kTargets = kMaxOutputs / kSharers;
  static_assert(kQuads * kSharers * 4 == G::kInputs && kTargets * kSharers == kMaxOutputs);

  __device__ __forceinline__ static int row() { return threadIdx.x / (8 * kSharers) * 8 + threadIdx.x % 8; }
  __device__ __forceinline__ static int share(int i) { return threadIdx.x / 8 % kSharers + i * kSharers; }

  float4 inputs_[kQuads] = {};
  float targets_[kTargets] = {};
  std::uint32_t keep_bits_ = 0;
};

// While one slab is worked on, the next waits in registers and the one after is being fetched.
template <class G>
class Feed {
 public:
  // Stages the block's first slab. It touches no weights, so it can run while the team's barrier is still open.
  __device__ __forceinline__ Feed(Shared<G>& shared, const DataView& data, const Pass& pass) {
    const int rank = team_rank();
    if (rank >= pass.workers) return;
    Fetched<G> first;
    first.fetch(shared, data, pass, rank);
    if (rank + pass.workers < pass.slabs) next_.fetch(shared, data, pass, rank + pass.workers);
    keep_bits_ = first.stage(shared.staged[0], data);
  }

  // Stages the slab that follows `slab` in this block, if there is one.
  __device__ __forceinline__ void advance(Shared<G>& shared, int side, const DataView& data, const Pass& pass,
                                          int slab) {
    if (slab + pass.workers < pass.slabs) keep_bits_ = next_.stage(shared.staged[side], data);
    if (slab + 2 * pass.workers < pass.slabs) next_.fetch(shared, data, pass, slab + 2 * pass.workers);
  }

  // Of the slab staged last.
  [[nodiscard]] __device__ __forceinline__ std::uint32_t keep_bits() const { return keep_bits_; }

 private:
  Fetched<G> next_;
  std::uint32_t keep_bits_ = 0;
};

}  // namespace mlptrain::fused
