#pragma once

#include <cuda_runtime.h>

#include <cstddef>

#include "cuda/error.hpp"

namespace mlptrain {

struct Launch {
  dim3 blocks;
  int threads;
  cudaStream_t stream;
  std::size_t shared_bytes = 0;
  bool cooperative = false;  // All blocks run at once, or the launch is refused.
};

template <class... Parameters>
cudaError_t try_launch(void (*kernel)(Parameters...), const Launch& how, const Parameters&... arguments) {
  cudaLaunchAttribute cooperative{};
  cooperative.id = cudaLaunchAttributeCooperative;
  cooperative.val.cooperative = 1;
  cudaLaunchConfig_t config{};
  config.gridDim = how.blocks;
  config.blockDim = dim3(how.threads);
  config.dynamicSmemBytes = how.shared_bytes;
  config.stream = how.stream;
  config.attrs = &cooperative;
  config.numAttrs = how.cooperative ? 1 : 0;
  return cudaLaunchKernelEx(&config, kernel, arguments...);
}

template <class... Parameters, class... Arguments>
void launch(void (*kernel)(Parameters...), const Launch& how, const Arguments&... arguments) {
  check_cuda(try_launch<Parameters...>(kernel, how, arguments...), "launching a kernel");
}

}  // namespace mlptrain
