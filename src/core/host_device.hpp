#pragma once

// Marks the pure functions that kernels share with the host.
#ifdef __CUDACC__
#define MLPTRAIN_HD __host__ __device__ __forceinline__
#else
#define MLPTRAIN_HD inline
#endif

namespace mlptrain {

template <class T>
MLPTRAIN_HD constexpr T ceil_div(T value, T divisor) {
  return value / divisor + (value % divisor != 0 ? 1 : 0);
}

template <class T>
MLPTRAIN_HD constexpr T round_up(T value, T multiple) {
  return ceil_div(value, multiple) * multiple;
}

// std::min and std::max, which device code cannot call.
template <class T>
MLPTRAIN_HD constexpr T smaller(T a, T b) {
  return b < a ? b : a;
}

template <class T>
MLPTRAIN_HD constexpr T larger(T a, T b) {
  return a < b ? b : a;
}

}  // namespace mlptrain
