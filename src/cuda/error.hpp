#pragma once

#include <cuda_runtime.h>

namespace mlptrain {

// Throws DeviceError unless `status` is success. `doing` completes "the GPU failed while ...".
void check_cuda(cudaError_t status, const char* doing);

}  // namespace mlptrain
