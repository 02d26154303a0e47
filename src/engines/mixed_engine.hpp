#pragma once

#include <memory>
#include <span>
#include <vector>

#include "engines/backend.hpp"

namespace mlptrain {

// Trains members of any shapes, one for each: those of a shape side by side, and the shapes in turn within each chunk.
std::unique_ptr<Engine> make_mixed_engine(ResidentData& data, const EngineChoice& choice, std::span<const Shape> shapes,
                                          const std::vector<Member>& members);

}  // namespace mlptrain
