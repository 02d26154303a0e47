#pragma once

#include "engines/gpu/gpu_data.hpp"

namespace mlptrain {

// Trains any shape, in kFp32, kTf32 or kMixed.
std::unique_ptr<Engine> make_cublas_engine(const GpuData& data, const Shape& shape, const std::vector<Member>& members,
                                           Precision precision);

}  // namespace mlptrain
