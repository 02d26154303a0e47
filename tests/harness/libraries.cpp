// cuBLAS and NVML, and a find_symbol that hands them out in place of src/cuda/shared_library.cpp.
#include <cublas_v2.h>
#include <cuda_fp16.h>

#include <map>
#include <string>
#include <vector>

#include "cuda/shared_library.hpp"
#include "harness/machine.hpp"

struct cublasContext {
  cudaStream_t stream = nullptr;
  bool tf32 = false;
};

namespace {

float element(const void* matrix, cudaDataType type, long long at) {
  return type == CUDA_R_16F ? harness::widen_half(static_cast<const __half*>(matrix)[at].bits)
                            : static_cast<const float*>(matrix)[at];
}

struct Operand {
  const void* data;
  cudaDataType type;
  long long leading, batch_stride;
  bool rows_are_contiguous;

  // Tensor cores need this. cuBLAS would take other fp16 operands too, but slowly.
  [[nodiscard]] bool is_aligned() const {
    return type != CUDA_R_16F ||
           (reinterpret_cast<std::uintptr_t>(data) % 16 == 0 && leading % 8 == 0 && batch_stride % 8 == 0);
  }

  // One matrix of the batch, dense with `columns` to a row, and rounded as the math mode asks.
  [[nodiscard]] std::vector<float> dense(int batch, int rows, int columns, bool tf32) const {
    std::vector<float> to(static_cast<std::size_t>(rows) * columns);
    for (int r = 0; r < rows; ++r) {
      for (int c = 0; c < columns; ++c) {
        const long long at = batch * batch_stride + (rows_are_contiguous ? r * leading + c : c * leading + r);
        const auto bits = std::bit_cast<std::uint32_t>(element(data, type, at));
        to[r * columns + c] = std::bit_cast<float>(tf32 && bits != ~0U ? (bits + 0x1000) & ~0x1fffU : bits);
      }
    }
    return to;
  }
};

// Its operands have been through the sanitizer's checks in dense, and it is the bulk of the work.
[[gnu::no_sanitize_address]] void add_scaled(float* __restrict sums, const float* __restrict terms, float scale,
                                             int count) {
  for (int i = 0; i < count; ++i) sums[i] += scale * terms[i];
}

int nvml_init() { return 0; }

int nvml_find(const char* bus_id, void** card) {
  *card = &harness::machine.cards.at(std::stoi(bus_id + 5));
  return harness::machine.has_nvml ? 0 : 1;
}

int nvml_memory(void* card, unsigned long long* total_free_used) {
  total_free_used[1] = static_cast<harness::Card*>(card)->free_bytes;
  return 0;
}

int nvml_processes(void* card, unsigned* count, void* /*list*/) {
  *count = static_cast<harness::Card*>(card)->runs_another_process ? 1 : 0;
  return *count > 0 ? 7 : 0;  // NVML_ERROR_INSUFFICIENT_SIZE
}

}  // namespace

cublasStatus_t cublasCreate_v2(cublasHandle_t* handle) {
  *handle = new cublasContext;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasDestroy_v2(cublasHandle_t handle) {
  delete handle;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetStream_v2(cublasHandle_t handle, cudaStream_t stream) {
  handle->stream = stream;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetWorkspace_v2(cublasHandle_t /*handle*/, void* /*workspace*/, std::size_t /*bytes*/) {
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetMathMode(cublasHandle_t handle, cublasMath_t mode) {
  handle->tf32 = mode == CUBLAS_TF32_TENSOR_OP_MATH;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasGemmStridedBatchedEx(cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b, int m,
                                          int n, int k, const void* alpha, const void* a, cudaDataType a_type, int lda,
                                          long long stride_a, const void* b, cudaDataType b_type, int ldb,
                                          long long stride_b, const void* beta, void* c, cudaDataType c_type, int ldc,
                                          long long stride_c, int batches, cublasComputeType_t /*compute*/,
                                          cublasGemmAlgo_t /*algorithm*/) {
  const Operand left = {a, a_type, lda, stride_a, op_a == CUBLAS_OP_N};
  const Operand right = {b, b_type, ldb, stride_b, op_b == CUBLAS_OP_N};
  if (!left.is_aligned() || !right.is_aligned()) return CUBLAS_STATUS_EXECUTION_FAILED;
  const auto work = [=, tf32 = handle->tf32, scale = *static_cast<const float*>(alpha),
                     old = *static_cast<const float*>(beta)] {
    std::vector<float> column(m);
    for (int batch = 0; batch < batches; ++batch) {
      const std::vector<float> a_transposed = left.dense(batch, k, m, tf32);
      const std::vector<float> b_transposed = right.dense(batch, n, k, tf32);
      for (int j = 0; j < n; ++j) {
        const long long first = batch * stride_c + 1LL * j * ldc;
        for (int i = 0; i < m; ++i) column[i] = old == 0 ? 0 : old * element(c, c_type, first + i);
        for (int l = 0; l < k; ++l) add_scaled(column.data(), &a_transposed[l * m], scale * b_transposed[j * k + l], m);
        for (int i = 0; i < m; ++i) {
          if (c_type == CUDA_R_16F) {
            static_cast<__half*>(c)[first + i] = {harness::round_to_half(column[i])};
          } else {
            static_cast<float*>(c)[first + i] = column[i];
          }
        }
      }
    }
  };
  return harness::submit(handle->stream, work) == cudaSuccess ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_EXECUTION_FAILED;
}

cublasStatus_t cublasGemmEx(cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b, int m, int n, int k,
                            const void* alpha, const void* a, cudaDataType a_type, int lda, const void* b,
                            cudaDataType b_type, int ldb, const void* beta, void* c, cudaDataType c_type, int ldc,
                            cublasComputeType_t compute, cublasGemmAlgo_t algorithm) {
  return cublasGemmStridedBatchedEx(handle, op_a, op_b, m, n, k, alpha, a, a_type, lda, 0, b, b_type, ldb, 0, beta, c,
                                    c_type, ldc, 0, 1, compute, algorithm);
}

cublasStatus_t cublasSgemmStridedBatched(cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b, int m,
                                         int n, int k, const float* alpha, const float* a, int lda, long long stride_a,
                                         const float* b, int ldb, long long stride_b, const float* beta, float* c,
                                         int ldc, long long stride_c, int batches) {
  return cublasGemmStridedBatchedEx(handle, op_a, op_b, m, n, k, alpha, a, CUDA_R_32F, lda, stride_a, b, CUDA_R_32F,
                                    ldb, stride_b, beta, c, CUDA_R_32F, ldc, stride_c, batches, CUBLAS_COMPUTE_32F,
                                    CUBLAS_GEMM_DEFAULT);
}

cublasStatus_t cublasSgemm_v2(cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b, int m, int n,
                              int k, const float* alpha, const float* a, int lda, const float* b, int ldb,
                              const float* beta, float* c, int ldc) {
  return cublasSgemmStridedBatched(handle, op_a, op_b, m, n, k, alpha, a, lda, 0, b, ldb, 0, beta, c, ldc, 0, 1);
}

std::string mlptrain::path_of_library(const char* library) { return std::string("/stubs/") + library; }

void* mlptrain::find_symbol(const char* /*library*/, const char* name) {
  const auto entry = [](const char* symbol, auto* function) {
    return std::pair<const std::string, void*>(symbol, reinterpret_cast<void*>(function));
  };
  static const std::map<std::string, void*> symbols = {entry("cublasCreate_v2", cublasCreate_v2),
                                                       entry("cublasDestroy_v2", cublasDestroy_v2),
                                                       entry("cublasSetStream_v2", cublasSetStream_v2),
                                                       entry("cublasSetWorkspace_v2", cublasSetWorkspace_v2),
                                                       entry("cublasSetMathMode", cublasSetMathMode),
                                                       entry("cublasSgemm_v2", cublasSgemm_v2),
                                                       entry("cublasSgemmStridedBatched", cublasSgemmStridedBatched),
                                                       entry("cublasGemmEx", cublasGemmEx),
                                                       entry("cublasGemmStridedBatchedEx", cublasGemmStridedBatchedEx),
                                                       entry("nvmlInit_v2", nvml_init),
                                                       entry("nvmlDeviceGetHandleByPciBusId_v2", nvml_find),
                                                       entry("nvmlDeviceGetComputeRunningProcesses_v3", nvml_processes),
                                                       entry("nvmlDeviceGetMemoryInfo", nvml_memory)};
  return symbols.at(name);
}
