// The first half of a round: a block takes its slabs through the network and publishes what it found.
#pragma once

#include "fused/feed.cuh"
#include "fused/layers.cuh"

namespace mlptrain::fused {

// Starts the copy of a member's weights to shared memory.
template <class G>
__device__ __forceinline__ void copy_weights(Shared<G>& shared, const Arguments& arguments) {
  constexpr int kMatrixQuads = sizeof(Matrices<G>) / sizeof(uint4);
  const uint4* packed = reinterpret_cast<const uint4*>(arguments.packed_weights) + member_index() * kMatrixQuads;
  static_assert(kMatrixQuads % G::kThreads == 0);
#pragma unroll
  for (int i = 0; i < kMatrixQuads; i += G::kThreads) {
    ptx::copy_async(reinterpret_cast<uint4*>(&shared.matrices) + i + threadIdx.x, packed + i + threadIdx.x);
  }
  const float4* vectors = quads(arguments.members.parameters_of(member_index()).weights + G::layout().b1());
  const int vector_quads = (static_cast<int>(arguments.members.slots) - G::layout().b1()) / 4;
  for (int i = threadIdx.x; i < vector_quads; i += G::kThreads) {
    ptx::copy_async(reinterpret_cast<float4*>(&shared.vectors) + i, vectors + i);
  }
}

// A warp's tiles of one operand: in registers for the whole pass where there is room, else read again for each slab.
template <int Count, bool Held, class Load>
class Operand {
 public:
  __device__ __forceinline__ explicit Operand(Load load) : load_(load) {
    if constexpr (Held) {
#pragma unroll
      for (int k = 0; k < Count; ++k) held_[k] = load(k);
    }
  }
  __device__ __forceinline__ Fragment operator()(int k) const {
    if constexpr (Held) return held_[k];
    return load_(k);
  }

 private:
  Load load_;
  Fragment held_[Held ? Count : 1];
};

// The gradient of the warp's units, summed over the block's slabs. dW3 and db3 are summed in shared memory, since the
// number of outputs is not known at compile time.
template <class G>
struct WarpGradient {
  Accumulator w1[G::kInputTiles], w2[G::kTiles1];
  float b1[2], b2[2];
};

// Writes the block's partial gradient, in the order of the slots.
// Barrier: vector_gradients is complete before it is copied out.
template <class G, class Store>
__device__ __forceinline__ void publish(Shared<G>& shared, const WarpGradient<G>& gradient, int outputs, Store store) {
  const auto store_tile = [&](int tile, const Accumulator& sums) {
    const auto& v = sums.values;
    store(tile * (kTileSlots / 4) + lane_index(), float4{v[0], v[1], v[2], v[3]});
    store(tile * (kTileSlots / 4) + lane_index() + kWarpSize, float4{v[4], v[5], v[6], v[7]});
  };
#pragma unroll
  for (int c = 0; c < G::kInputTiles; ++c) store_tile(warp_index() * G::kInputTiles + c, gradient.w1[c]);
  add_over_rows(gradient.b1, shared.vector_gradients.b1);
  if (in_layer2<G>()) {
#pragma unroll
    for (int c = 0; c < G::kTiles1; ++c) {
      store_tile(G::layout().w2() / kTileSlots + warp_index() * G::kTiles1 + c, gradient.w2[c]);
    }
    add_over_rows(gradient.b2, shared.vector_gradients.b2);
  }
  for (int output = 0; warp_index() == 0 && output < outputs; ++output) {
    const float sum = warp_sum(shared.b3_terms[output][lane_index()]);
    if (lane_index() == 0) shared.vector_gradients.b3[output] = sum;
  }
  __syncthreads();
  for (int i = threadIdx.x; i < (G::layout().slots(outputs) - G::layout().b1()) / 4; i += G::kThreads) {
    store(G::layout().b1() / 4 + i, reinterpret_cast<const float4*>(&shared.vector_gradients)[i]);
  }
}

template <class G>
__device__ __forceinline__ void clear_shared_sums(Shared<G>& shared, int outputs) {
  for (int i = threadIdx.x; i < (G::layout().slots(outputs) - G::layout().b1()) / 4; i += G::kThreads) {
    reinterpret_cast<float4*>(&shared.vector_gradients)[i] = {};
  }
  for (int output = warp_index(); output < outputs; output += G::kTiles1) shared.b3_terms[output][lane_index()] = 0;
}

// Publishes the squared error of the block's slabs and, when training, their gradient (without gradient_scale).
// Tail:     rows past the end are zeros with zero error; all threads reach every barrier.
// Barriers: (0) the weights are in shared memory, and the shared sums are clear. Then for each slab:
//           (1) H1 is whole; nobody still reads the other staged slab, or the last slab's output terms and dZ2;
//           (2) the output terms are whole, and so is the next staged slab; the forward pass has read H1;
//           (3) training only: dZ2 is whole, and dW2 has read H1; after it a warp reads only its own tiles of H1.
template <class G>
__device__ __forceinline__ void run_pass(Shared<G>& shared, const Arguments& arguments, const Pass& pass,
                                         Feed<G>& feed) {
  const DataView& data = arguments.data;
  copy_weights(shared, arguments);
  clear_shared_sums(shared, data.outputs);
  const float keep_scale = pass.training ? static_cast<float>(shared.plan.recipe.keep_scale) : 1;
  ptx::wait_for_copies();
  __syncthreads();  // (0)

  const int warp = warp_index();
  const Matrices<G>& matrices = shared.matrices;
  const auto load_w2 = [&](int k) { return left(matrices.w2[warp % G::kTiles2][k]); };

  const Operand<G::kTiles1, G::kInputs <= 64, decltype(load_w2)> w2(load_w2);

  WarpGradient<G> gradient{};
  float squared_error = 0;
  for (int slab = team_rank(), side = 0; slab < pass.slabs; slab += pass.workers, side ^= 1) {
    const StagedSlab<G>& staged = shared.staged[side];

    // H1 = dropout(relu(W1 X^T + b1))
    Strip h1 = biases(shared.vectors.b1);
    strip_product<G::kInputTiles>(
        h1, [&](int k) { return left(matrices.w1[warp][k]); }, [&](int r, int k) { return right(staged.x[r][k]); });
    activate(h1, feed.keep_bits(), keep_scale);
#pragma unroll
    for (int r = 0; r < kRowTiles; ++r) store(shared.h1[warp][r], round_to_fp16(h1.tiles[r]));
    __syncthreads();  // (1)

    // H2 = dropout(relu(W2 H1 + b2)), and the warp's terms of W3 H2
    Strip h2{};

    if (in_layer2<G>()) {
      h2 = biases(shared.vectors.b2);
      strip_product<G::kTiles1>(
          h2, [&](int k) { return w2(k); }, [&](int r, int k) { return right_transposed(shared.h1[k][r]); });
      activate(h2, feed.keep_bits() >> kStripValues, keep_scale);
      write_output_terms(shared, h2, data.outputs);
    }
    feed.advance(shared, side ^ 1, data, pass, slab);
    __syncthreads();  // (2)

    // E = W3 H2 + b3 - Y, dH2 = W3^T E, dW2 += dZ2 H1^T
    if (in_layer2<G>()) {
      Strip dh2{};
      for_each_output(data.outputs, [&](int output) {
        const float error = row_error(shared, staged, output, pass.rows - slab * kSlabRows);
        squared_error += error * error;
        if (pass.training) output_backward(shared, output, error, h2, dh2);
      });
      if (pass.training) {
        Fragment dz2[kRowTiles];
        deactivate(dh2, [&](int i) { return h2.flat(i) != 0; }, keep_scale, gradient.b2, dz2);
#pragma unroll
        for (int r = 0; r < kRowTiles; ++r) store(shared.dz2[warp][r], dz2[r]);
        add_weight_gradient(gradient.w2, dz2, [&](int c, int r) { return right(shared.h1[c][r]); });
      }
    }
    if (!pass.training) continue;
    __syncthreads();  // (3)

    // dH1 = W2^T dZ2, dW1 += dZ1 X
    Strip dh1{};
    strip_product<G::kTiles2>(
        dh1, [&](int k) { return left_transposed(matrices.w2[k][warp]); },
        [&](int r, int k) { return right_transposed(shared.dz2[k][r]); });
    Fragment dz1[kRowTiles];
    const Fragment own_h1[kRowTiles] = {left(shared.h1[warp][0]), left(shared.h1[warp][1])};
    const auto passed = [&](int i) { return (own_h1[i / 8].pairs[i % 8 / 2] & 0xffffU << i % 2 * 16) != 0; };
    deactivate(dh1, passed, keep_scale, gradient.b1, dz1);
    add_weight_gradient(gradient.w1, dz1, [&](int c, int r) { return right_transposed(staged.x[r][c]); });
  }

  if (warp == 0) {
    squared_error = warp_sum(squared_error);
    if (lane_index() == 0) team_errors(arguments)[team_rank()] = squared_error;
  }
  if (!pass.training) return;
  const std::size_t first_quad = team_rank() * (arguments.members.slots / 4);
  if (arguments.narrow_partials) {  // bf16, which needs no scaling to stay in range.
    uint2* to = team_partials<uint2>(arguments) + first_quad;
    publish(shared, gradient, data.outputs,
            [&](int quad, const float4& g) { to[quad] = {ptx::pack_bf16(g.x, g.y), ptx::pack_bf16(g.z, g.w)}; });
  } else {
    float4* to = team_partials<float4>(arguments) + first_quad;
    publish(shared, gradient, data.outputs, [&](int quad, const float4& g) { to[quad] = g; });
  }
}

}  // namespace mlptrain::fused
