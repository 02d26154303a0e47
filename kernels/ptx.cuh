// All inline PTX, one small function an instruction. The tests' host harness supplies its own version of this header.
#pragma once

#include <cstdint>

namespace mlptrain::ptx {

__device__ __forceinline__ void* dynamic_shared() {
  extern __shared__ __align__(128) unsigned char dynamic_shared_bytes[];
  return dynamic_shared_bytes;
}

__device__ __forceinline__ std::uint32_t shared_address(const void* pointer) {
  return static_cast<std::uint32_t>(__cvta_generic_to_shared(pointer));
}

__device__ __forceinline__ std::uint64_t nanoseconds() {
  std::uint64_t now = 0;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
  return now;
}

// The same value, but the compiler forgets how it was made, and so cannot rearrange the arithmetic around it.
__device__ __forceinline__ int opaque(int value) {
  asm("" : "+r"(value));
  return value;
}

template <class T>
__device__ __forceinline__ T* opaque(T* pointer) {
  asm("" : "+l"(pointer));
  return pointer;
}

// A named barrier opens when Threads have reached it, by either of these. Whole warps call.
template <int Barrier, int Threads>
__device__ __forceinline__ void barrier_sync() {
  asm volatile("bar.sync %0, %1;" ::"n"(Barrier), "n"(Threads) : "memory");
}

template <int Barrier, int Threads>
__device__ __forceinline__ void barrier_arrive() {
  asm volatile("bar.arrive %0, %1;" ::"n"(Barrier), "n"(Threads) : "memory");
}

// These move 16 bytes as a unit, through L2. PTX has promised that for .b128 since CUDA 12.3; earlier toolkits get the
// vector form, which is the same machine instruction.
#if __CUDACC_VER_MAJOR__ * 100 + __CUDACC_VER_MINOR__ >= 1203
#define MLPTRAIN_LOAD_16                                                                    \
  "{.reg .b128 v; .reg .b64 a, b; ld.relaxed.gpu.global.b128 v, [%4]; mov.b128 {a, b}, v; " \
  "mov.b64 {%0, %1}, a; mov.b64 {%2, %3}, b;}"
#define MLPTRAIN_STORE_16                                                                         \
  "{.reg .b128 v; .reg .b64 a, b; mov.b64 a, {%1, %2}; mov.b64 b, {%3, %4}; mov.b128 v, {a, b}; " \
  "@p st.relaxed.gpu.global.b128 [%0], v;}"
#else
#define MLPTRAIN_LOAD_16 "ld.relaxed.gpu.global.v4.u32 {%0, %1, %2, %3}, [%4];"
#define MLPTRAIN_STORE_16 "@p st.relaxed.gpu.global.v4.u32 [%0], {%1, %2, %3, %4};"
#endif

__device__ __forceinline__ uint4 load_relaxed(const uint4* from) {
  uint4 v;
  asm volatile(MLPTRAIN_LOAD_16
               : "=r"(v.x), "=r"(v.y), "=r"(v.z), "=r"(v.w)
               : "l"(__cvta_generic_to_global(from))
               : "memory");
  return v;
}

// The condition is a predicate. After a branch that lanes take differently, ptxas may no longer trust the warp to be
// converged, and then keeps nothing in uniform registers.
__device__ __forceinline__ void store_relaxed_if(bool condition, uint4* to, const uint4& v) {
  asm volatile("{.reg .pred p; setp.ne.u32 p, %5, 0; " MLPTRAIN_STORE_16 "}" ::"l"(__cvta_generic_to_global(to)),
               "r"(v.x), "r"(v.y), "r"(v.z), "r"(v.w), "r"(static_cast<std::uint32_t>(condition))
               : "memory");
}

// Sets a word of pinned host memory to 1, and ends the kernel with an error.
__device__ __forceinline__ void flag_and_trap(std::uint32_t* flag) {
  asm volatile("st.relaxed.sys.u32 [%0], 1; fence.sc.sys; trap;" ::"l"(flag) : "memory");
  __builtin_unreachable();
}

// Each hex digit of `selector` picks a byte of the result from the eight of low and high. A digit of 8 + n gives the
// top bit of byte n, eight times over.
__device__ __forceinline__ std::uint32_t permute_bytes(std::uint32_t low, std::uint32_t high, std::uint32_t selector) {
  std::uint32_t bytes = 0;
  asm("prmt.b32 %0, %1, %2, %3;" : "=r"(bytes) : "r"(low), "r"(high), "r"(selector));
  return bytes;
}

// Bit by bit, the value that at least two of the three have.
__device__ __forceinline__ std::uint32_t majority(std::uint32_t a, std::uint32_t b, std::uint32_t c) {
  std::uint32_t bits = 0;
  asm("lop3.b32 %0, %1, %2, %3, 0xe8;" : "=r"(bits) : "r"(a), "r"(b), "r"(c));
  return bits;
}

__device__ __forceinline__ std::uint32_t exclusive_or(std::uint32_t a, std::uint32_t b, std::uint32_t c) {
  std::uint32_t bits = 0;
  asm("lop3.b32 %0, %1, %2, %3, 0x96;" : "=r"(bits) : "r"(a), "r"(b), "r"(c));
  return bits;
}

// The low and high words of the product.
template <std::uint32_t Factor>
__device__ __forceinline__ uint2 multiply_wide(std::uint32_t value) {
  uint2 words;
  asm("{.reg .b64 p; mul.wide.u32 p, %2, %3; mov.b64 {%0, %1}, p;}"
      : "=r"(words.x), "=r"(words.y)
      : "r"(value), "n"(Factor));
  return words;
}

// The value of one half of a pair of fp16 numbers.
__device__ __forceinline__ float unpack_fp16(std::uint32_t pair, int half) {
  float value = 0;
  asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(static_cast<std::uint16_t>(pair >> 16 * half)));
  return value;
}

// The functions from here on need sm_80.

__device__ __forceinline__ std::uint32_t pack_fp16(float low, float high) {
  std::uint32_t pair = 0;
  asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
  return pair;
}

// Negative values become zero, and NaN stays NaN.
__device__ __forceinline__ std::uint32_t pack_fp16_relu(float low, float high) {
  std::uint32_t pair = 0;
  asm("cvt.rn.relu.f16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
  return pair;
}

__device__ __forceinline__ std::uint32_t pack_bf16(float low, float high) {
  std::uint32_t pair = 0;
  asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
  return pair;
}

// All ones in each half that holds an fp16 number above zero.
__device__ __forceinline__ std::uint32_t positive_mask(std::uint32_t pair) {
  std::uint32_t mask = 0;
  asm("set.gt.u32.f16x2 %0, %1, %2;" : "=r"(mask) : "r"(pair), "r"(0));
  return mask;
}

// Four 8x8 fp16 matrices; lane l gives the address of row l % 8 of matrix l / 8, and receives from each matrix (or its
// transpose) row l / 4, columns 2 (l % 4) and 2 (l % 4) + 1.
template <bool Transposed>
__device__ __forceinline__ uint4 load_matrices(const void* row) {
  uint4 v;
  // NOLINTNEXTLINE(bugprone-branch-clone): the check does not read asm.
  if constexpr (Transposed) {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(v.x), "=r"(v.y), "=r"(v.z), "=r"(v.w)
                 : "r"(shared_address(row))
                 : "memory");
  } else {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(v.x), "=r"(v.y), "=r"(v.z), "=r"(v.w)
                 : "r"(shared_address(row))
                 : "memory");
  }
  return v;
}

// Transposes an 8x8 fp16 matrix that the warp holds as load_matrices leaves it.
__device__ __forceinline__ std::uint32_t transpose_matrix(std::uint32_t pair) {
  std::uint32_t transposed = 0;
  asm volatile("movmatrix.sync.aligned.m8n8.trans.b16 %0, %1;" : "=r"(transposed) : "r"(pair));
  return transposed;
}

// c[16x8] += a[16x16] b[16x8], fp16 operands and fp32 sums. `c` is the lane's four values.
__device__ __forceinline__ void mma(float* c, const uint4& a, std::uint32_t b0, std::uint32_t b1) {
  asm volatile(
      "mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 "
      "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%10, %11, %12, %13};"
      : "=f"(c[0]), "=f"(c[1]), "=f"(c[2]), "=f"(c[3])
      : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "r"(b0), "r"(b1), "f"(c[0]), "f"(c[1]), "f"(c[2]), "f"(c[3]));
}

// The instructions from here on exist on sm_90a alone. Elsewhere they compile to nothing, and must not be reached.
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
#define MLPTRAIN_HOPPER_ASM(...) asm volatile(__VA_ARGS__)
__device__ __forceinline__ constexpr bool is_hopper() { return true; }
#else
#define MLPTRAIN_HOPPER_ASM(...)
__device__ __forceinline__ constexpr bool is_hopper() { return false; }
#endif

// The reverse of load_matrices<false>.
__device__ __forceinline__ void store_matrices([[maybe_unused]] void* row, [[maybe_unused]] const uint4& v) {
  MLPTRAIN_HOPPER_ASM("stmatrix.sync.aligned.m8n8.x4.shared.b16 [%0], {%1, %2, %3, %4};" ::"r"(shared_address(row)),
                      "r"(v.x), "r"(v.y), "r"(v.z), "r"(v.w) : "memory");
}

// A wgmma operand in shared memory, unswizzled: 8x8 blocks of 128 bytes, so many bytes apart along K and along M or N.
// Adding 1 to a descriptor moves it on by 16 bytes.
__device__ __forceinline__ std::uint64_t matrix_descriptor(const void* first, int k_bytes, int mn_bytes) {
  return std::uint64_t(mn_bytes >> 4) << 32 |
         (std::uint32_t(k_bytes >> 4) << 16 | (shared_address(first) >> 4 & 0x3fff));
}

// A thread that has stored a wgmma operand calls this before the barrier that hands it over.
__device__ __forceinline__ void fence_for_wgmma() {
  MLPTRAIN_HOPPER_ASM("fence.proxy.async.shared::cta;" :: : "memory");
}

__device__ __forceinline__ void wgmma_begin() { MLPTRAIN_HOPPER_ASM("wgmma.fence.sync.aligned;" :: : "memory"); }
__device__ __forceinline__ void wgmma_commit() {
  MLPTRAIN_HOPPER_ASM("wgmma.commit_group.sync.aligned;" :: : "memory");
}

// Waits for all but the last `Unfinished` committed groups.
template <int Unfinished>
__device__ __forceinline__ void wgmma_wait() {
  MLPTRAIN_HOPPER_ASM("wgmma.wait_group.sync.aligned %0;" ::"n"(Unfinished) : "memory");
}

// Keeps the compiler from moving uses of an accumulator across wgmma_begin or wgmma_wait.
__device__ __forceinline__ void pin_register([[maybe_unused]] float& value) {
  MLPTRAIN_HOPPER_ASM("" : "+f"(value)::"memory");
}

#define MLPTRAIN_8_SUMS(use, c, i)                                                                            \
  use((c)[i]), use((c)[(i) + 1]), use((c)[(i) + 2]), use((c)[(i) + 3]), use((c)[(i) + 4]), use((c)[(i) + 5]), \
      use((c)[(i) + 6]), use((c)[(i) + 7])
#define MLPTRAIN_FIRST_16 "%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15"

// Starts c[64xN] += a[64x16] b[16xN] in four warps. Each has 16 rows of c, and of a, laid out as for mma.
template <int N, bool TransposeB>
__device__ __forceinline__ void wgmma([[maybe_unused]] float* c, [[maybe_unused]] const uint4& a,
                                      [[maybe_unused]] std::uint64_t b) {
  static_assert(N == 32 || N == 64);
  // NOLINTNEXTLINE(bugprone-branch-clone): the check does not read asm.
  if constexpr (N == 32) {
    MLPTRAIN_HOPPER_ASM("wgmma.mma_async.sync.aligned.m64n32k16.f32.f16.f16 {" MLPTRAIN_FIRST_16
                        "}, {%16, %17, %18, %19}, %20, 1, 1, 1, %21;" : MLPTRAIN_8_SUMS("+f", c, 0),
                        MLPTRAIN_8_SUMS("+f", c, 8) : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "l"(b),
                        "n"(int{TransposeB}));
  } else {
    MLPTRAIN_HOPPER_ASM("wgmma.mma_async.sync.aligned.m64n64k16.f32.f16.f16 {" MLPTRAIN_FIRST_16
                        ", %16, %17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31}, "
                        "{%32, %33, %34, %35}, %36, 1, 1, 1, %37;" : MLPTRAIN_8_SUMS("+f", c, 0),
                        MLPTRAIN_8_SUMS("+f", c, 8), MLPTRAIN_8_SUMS("+f", c, 16),
                        MLPTRAIN_8_SUMS("+f", c, 24) : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "l"(b),
                        "n"(int{TransposeB}));
  }
}

// The same for N = 32, with `a` in shared memory too. Without Add, c = a b.
template <bool TransposeA, bool TransposeB, bool Add>
__device__ __forceinline__ void wgmma_shared([[maybe_unused]] float* c, [[maybe_unused]] std::uint64_t a,
                                             [[maybe_unused]] std::uint64_t b) {
  // NOLINTNEXTLINE(bugprone-branch-clone): the check does not read asm.
  if constexpr (Add) {
    MLPTRAIN_HOPPER_ASM("wgmma.mma_async.sync.aligned.m64n32k16.f32.f16.f16 {" MLPTRAIN_FIRST_16
                        "}, %16, %17, 1, 1, 1, %18, %19;" : MLPTRAIN_8_SUMS("+f", c, 0),
                        MLPTRAIN_8_SUMS("+f", c, 8) : "l"(a), "l"(b), "n"(int{TransposeA}), "n"(int{TransposeB}));
  } else {
    MLPTRAIN_HOPPER_ASM("wgmma.mma_async.sync.aligned.m64n32k16.f32.f16.f16 {" MLPTRAIN_FIRST_16
                        "}, %16, %17, 0, 1, 1, %18, %19;" : MLPTRAIN_8_SUMS("=f", c, 0),
                        MLPTRAIN_8_SUMS("=f", c, 8) : "l"(a), "l"(b), "n"(int{TransposeA}), "n"(int{TransposeB}));
  }
}

}  // namespace mlptrain::ptx
