#pragma once

#include "engines/gpu/gpu_data.hpp"

namespace mlptrain {

// The shared memory that a block needs, to take so many slabs of this shape at a time.
std::size_t deep_shared_bytes(const Shape& shape, int slabs = 1);

// The form of the fused engine that takes every shape without a fused_obstacle, and either loss. It leaves
// an equal share of the multiprocessors to each of the choice's networks_beside.
std::unique_ptr<Engine> make_deep_engine(const GpuData& data, const Shape& shape, const std::vector<Member>& members,
                                         const EngineChoice& choice);

}  // namespace mlptrain
