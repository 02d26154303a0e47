#pragma once

#include <cuda_fp16.h>
#include <cuda_runtime.h>

#include <cstddef>
#include <memory>

struct cublasContext;

namespace mlptrain {

// Row-major matrix products through cuBLAS. T is float or __half, and the sums are fp32 either way. The library is
// loaded when the first of these is made: linking it would cost every command a tenth of a second.
template <class T>
class Blas {
 public:
  static constexpr std::size_t kWorkspaceBytes = std::size_t{32} << 20;  // What NVIDIA advises for Hopper.

  // `workspace` is device memory of kWorkspaceBytes; with it, cuBLAS allocates nothing inside a graph.
  Blas(cudaStream_t stream, void* workspace, bool tf32);

  // `count` matrices [units, width] that start `stride` elements apart.
  struct Weights {
    const T* first;
    int width, units, count;
    std::size_t stride;
  };

  // Each of these is a batch of products, whose other matrices lie back to back.

  // out[rows, units] = in[rows, width] weights^T
  void forward(const T* in, const Weights& weights, T* out, int rows) const;

  // out[rows, width] = dz[rows, units] weights
  void backward(const T* dz, const Weights& weights, T* out, int rows) const;

  // out[units, width] = dz[rows, units]^T in[rows, width]
  void weight_gradients(const T* dz, const T* in, float* out, int rows, int width, int units, int count) const;

 private:
  struct Close {
    void operator()(cublasContext* handle) const;
  };
  std::unique_ptr<cublasContext, Close> handle_;
};

}  // namespace mlptrain
