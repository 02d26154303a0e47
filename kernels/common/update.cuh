// Summing partial gradients in a fixed order and applying Adam, for both GPU engines.
#pragma once

#include "common/chunk_state.cuh"
#include "common/math.cuh"
#include "common/views.hpp"
#include "core/adam.hpp"

namespace mlptrain {

// `count` gradients of the same quads, `stride` quads apart. Quad is float4, or uint2 for four bf16 values.
template <class Quad>
struct Partials {
  const Quad* first;
  std::uint32_t stride;  // Times `count`, it fits 32 bits.
  int count;
};

__device__ __forceinline__ float4 widen(const float4& quad) { return quad; }
__device__ __forceinline__ float4 widen(const uint2& quad) {
  return {__uint_as_float(quad.x << 16), __uint_as_float(quad.x & 0xffff0000U), __uint_as_float(quad.y << 16),
          __uint_as_float(quad.y & 0xffff0000U)};
}

// Partials `from`, from + step, ... of one quad. The time goes in waiting for L2, so all loads of a batch are issued
// before the first is used.
template <class Quad>
__device__ __forceinline__ float4 sum_partials(const Partials<Quad>& partials, std::uint32_t quad, int from, int step) {
  constexpr int kBatch = 16;
  if (partials.count == 1) return from == 0 ? widen(partials.first[quad]) : float4{};
  float4 sum{};
#pragma unroll 1
  for (; from < partials.count; from += kBatch * step) {
    Quad terms[kBatch];
    const Quad* start = partials.first + (from * partials.stride + quad);
    const auto apart = static_cast<int>(step * partials.stride);
#pragma unroll
    for (int i = 0; i < kBatch; ++i)
      terms[i] = i * step < partials.count - from ? start[std::ptrdiff_t{apart} * i] : Quad{};
#pragma unroll
    for (int i = 0; i < kBatch; ++i) add_to(sum, widen(terms[i]));
  }
  return sum;
}

struct Update {
  Parameters parameters;  // Quad 0 of these is quad 0 of the partials.
  AdamStep adam;
  float gradient_scale;  // 2 / (rows x outputs). Applied after the sum, it spares fp16 the smallest numbers.
};

// Updates quads [first, min(first + lanes, end)), calling updated(quad, weights) in the thread that did each.
// Mapping:  the block's Threads form groups of lanes = 2^lane_bits; each group sums a share of the partials, and
//           the first group finishes. Every thread must call.
// Barrier:  with several groups, one, after which `scratch` [Threads] holds all their sums. The caller needs another
//           before it calls again.
template <int Threads, class Quad, class Updated>
__device__ __forceinline__ void update_quads(const Update& update, const Partials<Quad>& partials, std::uint32_t first,
                                             std::uint32_t end, int lane_bits, float4* scratch, Updated updated) {
  const int lanes = 1 << lane_bits;
  const int groups = Threads >> lane_bits;
  const int group = threadIdx.x >> lane_bits;
  const std::uint32_t quad = first + (threadIdx.x & (lanes - 1));
  const bool finishes = quad < end && group == 0;

  float4 w{};
  float4 m{};
  float4 v{};
  if (finishes) {
    w = as_float4(update.parameters.weights)[quad];
    m = as_float4(update.parameters.first_moment)[quad];
    v = as_float4(update.parameters.second_moment)[quad];
  }
  float4 sum = quad < end ? sum_partials(partials, quad, group, groups) : float4{};
  if (groups > 1) {
    scratch[threadIdx.x] = sum;
    __syncthreads();
  }
  if (!finishes) return;
#pragma unroll 1
  for (int other = 1; other < groups; ++other) add_to(sum, scratch[other * lanes + threadIdx.x]);

  adam_update(update.adam, sum.x * update.gradient_scale, w.x, m.x, v.x);
  adam_update(update.adam, sum.y * update.gradient_scale, w.y, m.y, v.y);
  adam_update(update.adam, sum.z * update.gradient_scale, w.z, m.z, v.z);
  adam_update(update.adam, sum.w * update.gradient_scale, w.w, m.w, v.w);
  as_float4(update.parameters.weights)[quad] = w;
  as_float4(update.parameters.first_moment)[quad] = m;
  as_float4(update.parameters.second_moment)[quad] = v;
  updated(quad, w);
}

}  // namespace mlptrain
