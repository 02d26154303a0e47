#pragma once

#include "engines/gpu/gpu_data.hpp"

namespace mlptrain {

// The shape must have no fused_obstacle on the data's card.
std::unique_ptr<Engine> make_fused_engine(const GpuData& data, const Shape& shape, const std::vector<Member>& members,
                                          const EngineChoice& choice);

}  // namespace mlptrain
