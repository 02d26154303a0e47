#include "cuda/blas.hpp"

#include <cublas_v2.h>
#include <fmt/core.h>

#include <string>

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

struct Api {
  MLPTRAIN_LOAD(cublasCreate_v2);
  MLPTRAIN_LOAD(cublasDestroy_v2);
  MLPTRAIN_LOAD(cublasSetStream_v2);
  MLPTRAIN_LOAD(cublasSetWorkspace_v2);
  MLPTRAIN_LOAD(cublasSetMathMode);
  MLPTRAIN_LOAD(cublasSgemm_v2);
  MLPTRAIN_LOAD(cublasSgemmStridedBatched);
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

}  // namespace

Blas::Blas(cudaStream_t stream, void* workspace, bool tf32) {
  cublasHandle_t handle = nullptr;
  check(api().cublasCreate_v2(&handle), "starting");
  handle_.reset(handle);
  check(api().cublasSetStream_v2(handle, stream), "starting");  // First, as it discards the workspace.
  check(api().cublasSetWorkspace_v2(handle, workspace, kWorkspaceBytes), "starting");
  check(api().cublasSetMathMode(handle, tf32 ? CUBLAS_TF32_TENSOR_OP_MATH : CUBLAS_DEFAULT_MATH), "starting");
}

void Blas::Close::operator()(cublasContext* handle) const { api().cublasDestroy_v2(handle); }

// cuBLAS is column-major and so sees each matrix transposed: C = A B is asked for as C^T = B^T A^T.

void Blas::forward(const float* in, const float* weights, float* out, int rows, int width, int units) const {
  check(api().cublasSgemm_v2(handle_.get(), CUBLAS_OP_T, CUBLAS_OP_N, units, rows, width, &kOne, weights, width, in,
                             width, &kZero, out, units),
        "multiplying");
}

void Blas::backward(const float* dz, const float* weights, float* out, int rows, int width, int units) const {
  check(api().cublasSgemm_v2(handle_.get(), CUBLAS_OP_N, CUBLAS_OP_N, width, rows, units, &kOne, weights, width, dz,
                             units, &kZero, out, width),
        "multiplying");
}

void Blas::weight_gradient(const float* dz, const float* in, float* out, int rows, int width, int units,
                           int shares) const {
  const int depth = rows / shares;
  check(api().cublasSgemmStridedBatched(handle_.get(), CUBLAS_OP_N, CUBLAS_OP_T, width, units, depth, &kOne, in, width,
                                        1LL * depth * width, dz, units, 1LL * depth * units, &kZero, out, width,
                                        1LL * units * width, shares),
        "multiplying");
}

}  // namespace mlptrain
