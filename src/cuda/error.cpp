#include "cuda/error.hpp"

#include <fmt/core.h>

#include "mlptrain/error.hpp"

namespace mlptrain {

void check_cuda(cudaError_t status, const char* doing) {
  if (status == cudaSuccess) return;
  throw DeviceError(
      fmt::format("the GPU failed while {}: {} ({})", doing, cudaGetErrorString(status), cudaGetErrorName(status)));
}

}  // namespace mlptrain
