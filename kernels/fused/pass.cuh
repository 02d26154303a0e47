// The first half of a round: a block takes its slabs through the network and publishes what it found.
#pragma once

#include "fused/feed.cuh"
#include "fused/layers.cuh"

namespace mlptrain::fused {

template <class G, int Count>
__device__ __forceinline__ void copy_tiles(void* to, const Tile* from) {
  constexpr int kQuads = Count * (sizeof(Tile) / sizeof(uint4));
  static_assert(kQuads % G::kThreads == 0);
#pragma unroll
  for (int i = 0; i < kQuads; i += G::kThreads) {
    ptx::copy_async(static_cast<uint4*>(to) + i + threadIdx.x, reinterpret_cast<const uint4*>(from) + i + threadIdx.x);
  }
}

// Calls visit(quad) for this thread's share of the quads of a Vectors that are in use: at most one, as a rule.
template <class G, class Visit>
__device__ __forceinline__ void for_vector_quads(int outputs, Visit visit) {
#pragma unroll 1
  for (int quad = threadIdx.x; quad < (G::layout().slots(outputs) - G::layout().b1()) / 4; quad += G::kThreads)
    visit(quad);
}

// Starts the copy of a member's weights to shared memory. W2 is most of them and is needed later, so it is a second
// group, which arrives while the first layer is computed.
template <class G>
__device__ __forceinline__ void copy_weights(Shared<G>& shared, const Arguments& arguments) {
  const auto& packed = reinterpret_cast<const Matrices<G>*>(arguments.packed_weights)[member_index()];
  const float4* vectors = as_float4(arguments.members.parameters_of(member_index()).weights + G::layout().b1());
  copy_tiles<G, G::kTiles1 * G::kInputTiles>(shared.matrices.w1, packed.w1[0]);
  for_vector_quads<G>(arguments.data.outputs, [&](int quad) {
    ptx::copy_async(reinterpret_cast<float4*>(&shared.vectors) + quad, vectors + quad);
  });
  ptx::close_copy_group();
  copy_tiles<G, G::kTiles2 * G::kTiles1>(shared.matrices.w2, packed.w2[0]);
  ptx::close_copy_group();
}

// The gradient of the warp's units, summed over the block's slabs. dW3 and db3 are summed in shared memory, since the
// number of outputs is not known at compile time.
template <class G>
struct WarpGradient {
  Accumulator w1[G::kInputTiles], w2[G::kTiles1];
  float b1[2], b2[2];
};

// Calls write(store), where store(quad, values) writes a quad of the block's partial gradient.
template <class Write>
__device__ __forceinline__ void to_partial(const Arguments& arguments, Write write) {
  const std::size_t first_quad = team_rank() * (arguments.members.slots / 4);
  if (arguments.narrow_partials) {  // bf16, which needs no scaling to stay in range.
    uint2* to = team_partials<uint2>(arguments) + first_quad;
    write([&](int quad, const float4& g) { to[quad] = {ptx::pack_bf16(g.x, g.y), ptx::pack_bf16(g.z, g.w)}; });
  } else {
    float4* to = team_partials<float4>(arguments) + first_quad;
    write([&](int quad, const float4& g) { to[quad] = g; });
  }
}

// The warp's row of tiles of the matrix that starts at `first_slot`.
template <int Columns>
__device__ __forceinline__ void publish_tiles(const Arguments& arguments, int first_slot,
                                              const Accumulator (&tiles)[Columns]) {
  const int first_quad = (first_slot + warp_index() * Columns * kTileSlots) / 4 + lane_index();
  to_partial(arguments, [&](auto store) {
#pragma unroll
    for (int half = 0; half < 2 * Columns; ++half) {
      const float* v = tiles[half / 2].values + half % 2 * 4;
      store(first_quad + half * kWarpSize, float4{v[0], v[1], v[2], v[3]});
    }
  });
}

// Barrier: vector_gradients is complete before it is copied out.
template <class G>
__device__ __forceinline__ void publish_vectors(Shared<G>& shared, const Arguments& arguments,
                                                const WarpGradient<G>& gradient) {
  add_over_rows(gradient.b1, shared.vector_gradients.b1);
  if (in_layer2<G>()) add_over_rows(gradient.b2, shared.vector_gradients.b2);
  if (warp_index() == 0) {
    for_each_output(arguments.data.outputs, [&](int output) {
      const float sum = warp_sum(shared.b3_terms[output][lane_index()]);
      if (lane_index() == 0) shared.vector_gradients.b3[output] = sum;
    });
  }
  __syncthreads();
  to_partial(arguments, [&](auto store) {
    for_vector_quads<G>(arguments.data.outputs, [&](int quad) {
      store(G::layout().b1() / 4 + quad, reinterpret_cast<const float4*>(&shared.vector_gradients)[quad]);
    });
  });
}

// Before a pass, with a barrier in between.
template <class G>
__device__ __forceinline__ void clear_shared_sums(Shared<G>& shared, int outputs) {
  for_vector_quads<G>(outputs, [&](int quad) { reinterpret_cast<float4*>(&shared.vector_gradients)[quad] = {}; });
  if (warp_index() == 0) for_each_output(outputs, [&](int output) { shared.b3_terms[output][lane_index()] = 0; });
}

// Publishes the squared error of the block's slabs and, when training, their gradient (without gradient_scale).
// Tail:     rows past the end are zeros with zero error; all threads reach every barrier.
// Barriers: (0) W1 and the vectors are in shared memory. Then for each slab:
//           (1) H1 and W2 are whole; nobody still reads the other staged slab, or the last slab's output terms and dZ2;
//           (2) the output terms are whole, and so is the next staged slab; the forward pass has read H1;
//           (3) training only: dZ2 is whole, and dW2 has read H1; after it a warp reads only its own tiles of H1.
template <class G>
__device__ __forceinline__ void run_pass(Shared<G>& shared, const Arguments& arguments, const Pass& pass,
                                         Feed<G>& feed) {
  const DataView& data = arguments.data;
  copy_weights(shared, arguments);

  const float keep_scale = pass.training ? static_cast<float>(shared.plan.recipe.keep_scale) : 1;
  ptx::wait_for_copies<1>();
  __syncthreads();  // (0)

  const int warp = warp_index();
  const Matrices<G>& matrices = shared.matrices;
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
    ptx::wait_for_copies<0>();
    __syncthreads();  // (1)

    // H2 = dropout(relu(W2 H1 + b2)), and the warp's terms of W3 H2
    Strip h2{};

    if (in_layer2<G>()) {
      h2 = biases(shared.vectors.b2);
      strip_product<G::kTiles1>(
          h2, [&](int k) { return left(matrices.w2[warp][k]); },
          [&](int r, int k) { return right_transposed(shared.h1[k][r]); });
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
        // Most of the gradient is final here, and leaves while the first layer is done.
        if (slab + pass.workers >= pass.slabs) publish_tiles(arguments, G::layout().w2(), gradient.w2);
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
  publish_tiles(arguments, 0, gradient.w1);
  publish_vectors(shared, arguments, gradient);
}

}  // namespace mlptrain::fused
