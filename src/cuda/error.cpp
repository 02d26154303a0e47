#include "cuda/error.hpp"

#include <fmt/core.h>

#include "core/setting.hpp"
#include "mlptrain/error.hpp"

namespace mlptrain {

std::string gpu_failure_remedy() {
  return fmt::format("If the engine was fused, run or resume with {}; otherwise with {}", setting("engine", "cublas"),
                     setting("device", "cpu"));
}

void check_cuda(cudaError_t status, const char* doing) {
  if (status == cudaSuccess) return;
  const std::string remedy =
      status == cudaErrorLaunchTimeout
          ? fmt::format(
                "The card drives a display, whose watchdog ends any long kernel. Run or resume with {}, whose kernels "
                "are short, or on a card without a display; or train with a lower {}",
                setting("engine", "cublas"), setting("batch_size"))
          : gpu_failure_remedy();
  throw DeviceError(fmt::format("the GPU failed while {}: {} ({}). {}", doing, cudaGetErrorString(status),
                                cudaGetErrorName(status), remedy));
}

}  // namespace mlptrain
