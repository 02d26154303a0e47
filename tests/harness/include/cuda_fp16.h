// Stands in for CUDA's fp16 types, as far as mlptrain uses them.
#pragma once

#include <cuda_runtime.h>

#include <cstdint>

namespace harness {
std::uint16_t round_to_half(float value);  // To nearest, ties to even.
float widen_half(std::uint16_t bits);
}  // namespace harness

// NOLINTBEGIN(bugprone-reserved-identifier): the names are CUDA's.
struct __half {
  std::uint16_t bits;
};
struct alignas(4) __half2 {
  __half x, y;
};

inline float __low2float(__half2 pair) { return harness::widen_half(pair.x.bits); }
inline float __high2float(__half2 pair) { return harness::widen_half(pair.y.bits); }
inline __half2 __floats2half2_rn(float low, float high) {
  return {{harness::round_to_half(low)}, {harness::round_to_half(high)}};
}
// NOLINTEND(bugprone-reserved-identifier)
