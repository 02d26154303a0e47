#include "engines/cpu/simd.hpp"

#ifdef __x86_64__
#include <pmmintrin.h>
#endif

namespace mlptrain::cpu {
namespace {

// The whole floating-point mode is set, so that the caller's rounding mode cannot make its thread differ from others.
#if defined(__x86_64__)
constexpr std::uint64_t kFlushingMode = _MM_MASK_MASK | _MM_FLUSH_ZERO_ON | _MM_DENORMALS_ZERO_ON;
std::uint64_t float_mode() { return _mm_getcsr(); }
void set_float_mode(std::uint64_t mode) { _mm_setcsr(static_cast<unsigned>(mode)); }
#elif defined(__aarch64__)
constexpr std::uint64_t kFlushingMode = 1U << 24;
std::uint64_t float_mode() {
  std::uint64_t mode = 0;
  asm volatile("mrs %0, fpcr" : "=r"(mode));
  return mode;
}
void set_float_mode(std::uint64_t mode) { asm volatile("msr fpcr, %0" : : "r"(mode)); }
#else
#error "The cpu engine needs x86-64 or AArch64."
#endif

}  // namespace

std::vector<const Kernels*> runnable_kernels() {
  std::vector<const Kernels*> levels;
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) {
    if (__builtin_cpu_supports("avx512f")) levels.push_back(&avx512_kernels());
    levels.push_back(&avx2_kernels());
  }
#endif
  levels.push_back(&baseline_kernels());
  return levels;
}

FlushSubnormals::FlushSubnormals() : callers_mode_(float_mode()) { set_float_mode(kFlushingMode); }
FlushSubnormals::~FlushSubnormals() { set_float_mode(callers_mode_); }

}  // namespace mlptrain::cpu
