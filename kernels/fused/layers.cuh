// One warp's part of the network on one slab. Activations are held transposed, as [unit, row]: a warp then owns the
// same units going forward and backward, so its masks, its bias sums and the left operand of each weight gradient never
// leave its registers. The hidden layers multiply in fp16 with fp32 sums; the output layer is fp32 throughout.
#pragma once

#include "fused/geometry.cuh"

namespace mlptrain::fused {

// The warp's 16 units by the slab's 32 rows. A lane holds 2 units by 8 rows.
struct Strip {
  Accumulator tiles[kRowTiles];

  // Row i of the lane's eight is row 8 (i / 2) + 2 (lane % 4) + i % 2 of the slab.
  __device__ __forceinline__ float& at(int half, int i) {
    return tiles[i / 4].values[i / 2 % 2 * 4 + 2 * half + i % 2];
  }
  __device__ __forceinline__ float& flat(int i) { return tiles[i / 8].values[i % 8]; }
};

inline constexpr int kStripValues = 8 * kRowTiles;

__device__ __forceinline__ int lane_unit(int half) { return warp_index() * kTileSide + 8 * half + lane_index() / 4; }

// The row whose error this lane forms: row lane / 4 of its eight.
__device__ __forceinline__ int lane_row() { return lane_index() / 8 * 8 + lane_index() % 4 * 2 + lane_index() / 4 % 2; }

// One exchange of a reduction that leaves different sums in different lanes: of the two lanes `distance` apart, the
// lower gets the sum of both their `low`, and the upper of both their `high`.
__device__ __forceinline__ float split_sum(float low, float high, int distance) {
  const bool upper = (lane_index() & distance) != 0;
  return (upper ? high : low) + __shfl_xor_sync(kAllLanes, upper ? low : high, distance);
}

// Given a term for each of the lane's rows, sums over the warp's units; each lane gets the sum for lane_row().
__device__ __forceinline__ float sum_over_units(float (&terms)[8]) {
#pragma unroll
  for (int count = 4; count > 0; count /= 2) {
#pragma unroll
    for (int i = 0; i < count; ++i) terms[i] = split_sum(terms[i], terms[i + count], 4 * count);
  }
  return terms[0];
}

// Given a term for each of the lane's two units, adds their sums over the slab's rows to `totals`, indexed by unit.
__device__ __forceinline__ void add_over_rows(const float (&terms)[2], float* totals) {
  float sum = split_sum(terms[0], terms[1], 1);
  sum += __shfl_xor_sync(kAllLanes, sum, 2);
  if (lane_index() % 4 < 2) totals[lane_unit(lane_index() % 4)] += sum;
}

__device__ __forceinline__ Strip biases(const float* bias) {
  Strip z;
#pragma unroll
  for (int i = 0; i < kStripValues; ++i) z.flat(i) = bias[lane_unit(half_of(i))];
  return z;
}

// ReLU and dropout, in place.
__device__ __forceinline__ void activate(Strip& z, std::uint32_t keep_bits, float keep_scale) {
#pragma unroll
  for (int i = 0; i < kStripValues; ++i) {
    z.flat(i) = relu_passes(z.flat(i)) && (keep_bits >> i & 1) != 0 ? z.flat(i) * keep_scale : 0;
  }
}

// Turns dH into dZ, adds it to the lane's bias sums, and rounds it for the products that follow. passed(i) says whether
// activation i is not zero, which is exactly where ReLU and dropout let it through.
template <class Passed>
__device__ __forceinline__ void deactivate(Strip& dh, Passed passed, float keep_scale, float (&db)[2],
                                           Fragment (&dz)[kRowTiles]) {
#pragma unroll
  for (int i = 0; i < kStripValues; ++i) {
    dh.flat(i) = passed(i) ? dh.flat(i) * keep_scale : 0;
    db[half_of(i)] += dh.flat(i);
  }
#pragma unroll
  for (int r = 0; r < kRowTiles; ++r) dz[r] = round_to_fp16(dh.tiles[r]);
}

// to += sum over k of a(k) b(r, k)^T
template <int Depth, class LoadLeft, class LoadRight>
__device__ __forceinline__ void strip_product(Strip& to, LoadLeft a, LoadRight b) {
#pragma unroll
  for (int k = 0; k < Depth; ++k) {
    const Fragment held = a(k);
#pragma unroll
    for (int r = 0; r < kRowTiles; ++r) multiply_add(to.tiles[r], held, b(r, k));
  }
}

// dw[c] += sum over r of dz[r] b(c, r)^T
template <int Columns, class LoadRight>
__device__ __forceinline__ void add_weight_gradient(Accumulator (&dw)[Columns], const Fragment (&dz)[kRowTiles],
                                                    LoadRight b) {
#pragma unroll
  for (int r = 0; r < kRowTiles; ++r) {
#pragma unroll
    for (int c = 0; c < Columns; ++c) multiply_add(dw[c], dz[r], b(c, r));
  }
}

// There is always an output, and most often just one: the loop is neither guarded nor unrolled.
template <class Body>
__device__ __forceinline__ void for_each_output(int outputs, Body body) {
  int output = 0;
#pragma unroll 1
  do {
    body(output);
  } while (++output < outputs);
}

// The warp's share of every output of every row.
template <class G>
__device__ __forceinline__ void write_output_terms(Shared<G>& shared, Strip& h2, int outputs) {
  for_each_output(outputs, [&](int output) {
    const float* w3 = shared.vectors.w3[output];
    float terms[8];
#pragma unroll
    for (int i = 0; i < 8; ++i) terms[i] = h2.at(0, i) * w3[lane_unit(0)] + h2.at(1, i) * w3[lane_unit(1)];
    shared.output_terms[output][warp_index()][lane_index()] = sum_over_units(terms);
  });
}

// Prediction less target for lane_row(); zero past the last row, which silences those rows in every gradient.
template <class G>
__device__ __forceinline__ float row_error(const Shared<G>& shared, const StagedSlab<G>& slab, int output, int rows) {
  float prediction = shared.vectors.b3[output];
#pragma unroll
  for (int warp = 0; warp < G::kTiles2; ++warp) prediction += shared.output_terms[output][warp][lane_index()];
  return lane_row() < rows ? prediction - slab.targets[output][lane_row()] : 0;
}

// Takes one output's errors back through its row of W3: adds to dH2, dW3 and db3.
template <class G>
__device__ __forceinline__ void output_backward(Shared<G>& shared, int output, float error, Strip& h2, Strip& dh2) {
  const float w3[2] = {shared.vectors.w3[output][lane_unit(0)], shared.vectors.w3[output][lane_unit(1)]};
  float dw3[2] = {};
#pragma unroll
  for (int i = 0; i < 8; ++i) {
    const float error_of_row = __shfl_sync(kAllLanes, error, 4 * i + lane_index() % 4);
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      dh2.at(half, i) += error_of_row * w3[half];
      dw3[half] += error_of_row * h2.at(half, i);
    }
  }
  add_over_rows(dw3, shared.vector_gradients.w3[output]);
  if (warp_index() == 0) shared.b3_terms[output][lane_index()] += error;
}

}  // namespace mlptrain::fused
