#pragma once

#include <cuda_runtime.h>

namespace mlptrain {

inline constexpr int kWarpSize = 32;
inline constexpr unsigned kAllLanes = 0xffffffffU;

// False for what ReLU cuts off. NaN passes, so that a broken weight reaches the loss instead of hiding.
__device__ __forceinline__ bool relu_passes(float z) { return !(z <= 0); }

// Every lane gets the same sum, added in a fixed order.
template <class T>
__device__ __forceinline__ T warp_sum(T value) {
#pragma unroll
  for (int distance = kWarpSize / 2; distance > 0; distance /= 2) value += __shfl_xor_sync(kAllLanes, value, distance);
  return value;
}

// A quad is four floats that move as one 16-byte access.
__device__ __forceinline__ float4* quads(float* values) { return reinterpret_cast<float4*>(values); }
__device__ __forceinline__ const float4* quads(const float* values) { return reinterpret_cast<const float4*>(values); }

__device__ __forceinline__ void add_to(float4& sum, const float4& term) {
  sum = {sum.x + term.x, sum.y + term.y, sum.z + term.z, sum.w + term.w};
}

// The inputs in a quad of a record, with zeros in place of the targets that may follow them.
__device__ __forceinline__ float4 only_inputs(const float4& quad, int first_column, int inputs) {
  const int left = inputs - first_column;
  return {left > 0 ? quad.x : 0, left > 1 ? quad.y : 0, left > 2 ? quad.z : 0, left > 3 ? quad.w : 0};
}

}  // namespace mlptrain
