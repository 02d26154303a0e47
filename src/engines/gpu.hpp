// What the rest of the program needs of CUDA, besides survey_gpus and describe_cuda_build. A CPU-only build links
// no_gpu.cpp instead.
#pragma once

#include <memory>
#include <string>

#include "engines/backend.hpp"

namespace mlptrain {

// Why this build cannot use the card at all, or empty.
std::string gpu_obstacle(const Gpu& gpu);

// Why the fused engine cannot train this shape on the card, or empty.
std::string fused_obstacle(const Gpu& gpu, const Shape& shape);

std::unique_ptr<ResidentData> upload(const Gpu& gpu, const Dataset& data);

}  // namespace mlptrain
