#pragma once

#include <cuda_runtime.h>

#include <string>

namespace mlptrain {

// Throws DeviceError, with a remedy, unless `status` is success. `doing` completes "the GPU failed while ...".
void check_cuda(cudaError_t status, const char* doing);

// A kernel's fault is reported by whichever call comes next on the card, so this sentence suits every engine.
std::string gpu_failure_remedy();

}  // namespace mlptrain
