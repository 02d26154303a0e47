// Moves values between fp32 registers and their stored type, several to an access. All rounding to fp16 happens here
// or in cuBLAS, to the nearest value.
#pragma once

#include <cuda_fp16.h>

#include <cstdint>

#include "common/math.cuh"

namespace mlptrain::layers {

// One 4-byte word: a float, or two halves.
__device__ __forceinline__ void load_word(float (&to)[1], const float* from) { to[0] = *from; }
__device__ __forceinline__ void store_word(const float (&from)[1], float* to) { *to = from[0]; }

__device__ __forceinline__ void load_word(float (&to)[2], const __half* from) {
  const __half2 pair = *reinterpret_cast<const __half2*>(from);
  to[0] = __low2float(pair);
  to[1] = __high2float(pair);
}
__device__ __forceinline__ void store_word(const float (&from)[2], __half* to) {
  *reinterpret_cast<__half2*>(to) = __floats2half2_rn(from[0], from[1]);
}

// Elements 4 index to 4 index + 3.
__device__ __forceinline__ float4 load4(const float* from, std::size_t index) { return as_float4(from)[index]; }
__device__ __forceinline__ void store4(const float4& from, float* to, std::size_t index) {
  as_float4(to)[index] = from;
}

// These go through uint2, because the compiler would copy a struct of two __half2 in two accesses.
__device__ __forceinline__ float4 load4(const __half* from, std::size_t index) {
  const uint2 words = reinterpret_cast<const uint2*>(from)[index];
  const auto& xy = reinterpret_cast<const __half2&>(words.x);
  const auto& zw = reinterpret_cast<const __half2&>(words.y);
  return {__low2float(xy), __high2float(xy), __low2float(zw), __high2float(zw)};
}
__device__ __forceinline__ void store4(const float4& from, __half* to, std::size_t index) {
  const __half2 xy = __floats2half2_rn(from.x, from.y);
  const __half2 zw = __floats2half2_rn(from.z, from.w);
  reinterpret_cast<uint2*>(to)[index] = {reinterpret_cast<const unsigned&>(xy), reinterpret_cast<const unsigned&>(zw)};
}

// The upper half of an fp32 number.
struct Bf16 {
  std::uint16_t bits;
};

__device__ __forceinline__ float4 load4(const Bf16* from, std::size_t index) {
  const uint2 words = reinterpret_cast<const uint2*>(from)[index];
  return {__uint_as_float(words.x << 16), __uint_as_float(words.x & 0xffff0000), __uint_as_float(words.y << 16),
          __uint_as_float(words.y & 0xffff0000)};
}

}  // namespace mlptrain::layers
