#include "cuda/blas.hpp"

#include <cublas_v2.h>
#include <fmt/core.h>

#include <string>
#include <type_traits>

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
  throw DeviceError(fmt::format("cuBLAS failed while {} (status {}{})", doing, static_cast<int>(status), cause));
}

constexpr float kOne = 1;
constexpr float kZero = 0;

// c[n, m] = b[n, k] a, where a is [k, m], or [m, k] and transposed. All are dense.
template <class T>
void multiply(cublasHandle_t handle, cublasOperation_t op_a, int m, int n, int k, const T* a, const T* b, T* c) {
  const int lda = op_a == CUBLAS_OP_N ? m : k;
  if constexpr (std::is_same_v<T, float>) {
    check(api().cublasSgemm_v2(handle, op_a, CUBLAS_OP_N, m, n, k, &kOne, a, lda, b, k, &kZero, c, m), "multiplying");
  } else {
    check(api().cublasGemmEx(handle, op_a, CUBLAS_OP_N, m, n, k, &kOne, a, CUDA_R_16F, lda, b, CUDA_R_16F, k, &kZero, c,
                             CUDA_R_16F, m, CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT),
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
void Blas<T>::forward(const T* in, const T* weights, T* out, int rows, int width, int units) const {
  multiply(handle_.get(), CUBLAS_OP_T, units, rows, width, weights, in, out);
}

template <class T>
void Blas<T>::backward(const T* dz, const T* weights, T* out, int rows, int width, int units) const {
  multiply(handle_.get(), CUBLAS_OP_N, width, rows, units, weights, dz, out);
}

template <class T>
void Blas<T>::weight_gradient(const T* dz, const T* in, float* out, int rows, int width, int units, int shares) const {
  const int depth = rows / shares;
  const long long in_stride = 1LL * depth * width;
  const long long dz_stride = 1LL * depth * units;
  const long long out_stride = 1LL * units * width;
  if constexpr (std::is_same_v<T, float>) {
    check(
        api().cublasSgemmStridedBatched(handle_.get(), CUBLAS_OP_N, CUBLAS_OP_T, width, units, depth, &kOne, in, width,
                                        in_stride, dz, units, dz_stride, &kZero, out, width, out_stride, shares),
        "multiplying");
  } else {
    check(api().cublasGemmStridedBatchedEx(handle_.get(), CUBLAS_OP_N, CUBLAS_OP_T, width, units, depth, &kOne, in,
                                           CUDA_R_16F, width, in_stride, dz, CUDA_R_16F, units, dz_stride, &kZero, out,
                                           CUDA_R_32F, width, out_stride, shares, CUBLAS_COMPUTE_32F,
                                           CUBLAS_GEMM_DEFAULT),
          "multiplying");
  }
}

template class Blas<float>;
template class Blas<__half>;

}  // namespace mlptrain
