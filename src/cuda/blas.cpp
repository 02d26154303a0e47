#include "cuda/blas.hpp"

#include <cublas_v2.h>
#include <fmt/core.h>

#include <string>
#include <type_traits>

#include "cuda/error.hpp"
#include "cuda/shared_library.hpp"
#include "mlptrain/error.hpp"

namespace mlptrain {
namespace {

template <class Function>
Function* load(const char* name) {
  const std::string library = fmt::format("libcublas.so.{}", CUBLAS_VER_MAJOR);
  if (auto* function = find_function<Function>(library.c_str(), name)) return function;
  throw DeviceError(
      fmt::format("the cublas engine cannot load {} from {}: install cuBLAS (part of the CUDA toolkit) "
                  "or add its folder to LD_LIBRARY_PATH",
                  name, library));
}

// NOLINTNEXTLINE(bugprone-macro-parentheses): the argument is the name being declared.
#define MLPTRAIN_LOAD(function) decltype(&::function) function = load<decltype(::function)>(#function)

// cuBLAS's header adds C++ overloads to these two, so decltype cannot name their types.
using GemmEx = cublasStatus_t(cublasHandle_t, cublasOperation_t, cublasOperation_t, int, int, int, const void*,
                              const void*, cudaDataType, int, const void*, cudaDataType, int, const void*, void*,
                              cudaDataType, int, cublasComputeType_t, cublasGemmAlgo_t);
using GemmStridedBatchedEx = cublasStatus_t(cublasHandle_t, cublasOperation_t, cublasOperation_t, int, int, int,
                                            const void*, const void*, cudaDataType, int, long long, const void*,
                                            cudaDataType, int, long long, const void*, void*, cudaDataType, int,
                                            long long, int, cublasComputeType_t, cublasGemmAlgo_t);
static_assert(requires {
  static_cast<GemmEx*>(cublasGemmEx);
  static_cast<GemmStridedBatchedEx*>(cublasGemmStridedBatchedEx);
});

struct Api {
  MLPTRAIN_LOAD(cublasCreate_v2);
  MLPTRAIN_LOAD(cublasDestroy_v2);
  MLPTRAIN_LOAD(cublasSetStream_v2);
  MLPTRAIN_LOAD(cublasSetWorkspace_v2);
  MLPTRAIN_LOAD(cublasSetMathMode);
  MLPTRAIN_LOAD(cublasSgemm_v2);
  MLPTRAIN_LOAD(cublasSgemmStridedBatched);
  GemmEx* cublasGemmEx = load<GemmEx>("cublasGemmEx");
  GemmStridedBatchedEx* cublasGemmStridedBatchedEx = load<GemmStridedBatchedEx>("cublasGemmStridedBatchedEx");
};

const Api& api() {
  static const Api loaded;
  return loaded;
}

void check(cublasStatus_t status, const char* doing) {
  if (status == CUBLAS_STATUS_SUCCESS) return;
  const char* cause = status == CUBLAS_STATUS_ALLOC_FAILED ? ", out of GPU memory" : "";
  throw DeviceError(fmt::format("cuBLAS failed while {} (status {}{}). {}", doing, static_cast<int>(status), cause,
                                gpu_failure_remedy()));
}

constexpr float kOne = 1;
constexpr float kZero = 0;

// In cuBLAS's own terms, and for `count` of each: c[m, n] = op_a(a) op_b(b). All are dense.
template <class T, class Result>
void multiply(cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b, int m, int n, int k, const T* a,
              long long a_stride, const T* b, Result* c, int count) {
  const int lda = op_a == CUBLAS_OP_N ? m : k, ldb = op_b == CUBLAS_OP_N ? k : n;
  const long long b_stride = 1LL * n * k, c_stride = 1LL * m * n;
  if constexpr (std::is_same_v<T, float>) {
    check(count == 1 ? api().cublasSgemm_v2(handle, op_a, op_b, m, n, k, &kOne, a, lda, b, ldb, &kZero, c, m)
                     : api().cublasSgemmStridedBatched(handle, op_a, op_b, m, n, k, &kOne, a, lda, a_stride, b, ldb,
                                                       b_stride, &kZero, c, m, c_stride, count),
          "multiplying");
  } else {
    constexpr cudaDataType kResult = std::is_same_v<Result, float> ? CUDA_R_32F : CUDA_R_16F;
    check(count == 1 ? api().cublasGemmEx(handle, op_a, op_b, m, n, k, &kOne, a, CUDA_R_16F, lda, b, CUDA_R_16F, ldb,
                                          &kZero, c, kResult, m, CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT)
                     : api().cublasGemmStridedBatchedEx(handle, op_a, op_b, m, n, k, &kOne, a, CUDA_R_16F, lda,
                                                        a_stride, b, CUDA_R_16F, ldb, b_stride, &kZero, c, kResult, m,
                                                        c_stride, count, CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT),
          "multiplying");
  }
}

}  // namespace

template <class T>
Blas<T>::Blas(cudaStream_t stream, void* workspace, bool tf32) {
  cublasHandle_t handle = nullptr;
  check(api().cublasCreate_v2(&handle), "starting");
  handle_.reset(handle);
  check(api().cublasSetStream_v2(handle, stream), "starting");  // First, as it discards the workspace.
  check(api().cublasSetWorkspace_v2(handle, workspace, kWorkspaceBytes), "starting");
  cublasMath_t mode = tf32 ? CUBLAS_TF32_TENSOR_OP_MATH : CUBLAS_DEFAULT_MATH;
  // Where cuBLAS splits a long sum, it would otherwise add up the parts in the type of the result.
  if (std::is_same_v<T, __half>) mode = CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION;
  check(api().cublasSetMathMode(handle, mode), "starting");
}

template <class T>
void Blas<T>::Close::operator()(cublasContext* handle) const {
  api().cublasDestroy_v2(handle);
}

// cuBLAS is column-major and so sees each matrix transposed: C = A B is asked for as C^T = B^T A^T.

template <class T>
void Blas<T>::forward(const T* in, const Weights& weights, T* out, int rows) const {
  multiply(handle_.get(), CUBLAS_OP_T, CUBLAS_OP_N, weights.units, rows, weights.width, weights.first, weights.stride,
           in, out, weights.count);
}

template <class T>
void Blas<T>::backward(const T* dz, const Weights& weights, T* out, int rows) const {
  multiply(handle_.get(), CUBLAS_OP_N, CUBLAS_OP_N, weights.width, rows, weights.units, weights.first, weights.stride,
           dz, out, weights.count);
}

template <class T>
void Blas<T>::weight_gradients(const T* dz, const T* in, float* out, int rows, int width, int units, int count) const {
  multiply(handle_.get(), CUBLAS_OP_N, CUBLAS_OP_T, width, units, rows, in, 1LL * rows * width, dz, out, count);
}

template class Blas<float>;
template class Blas<__half>;

}  // namespace mlptrain
