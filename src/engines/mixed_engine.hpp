#pragma once

#include <memory>
#include <span>
#include <vector>

#include "engines/backend.hpp"

namespace mlptrain {

// Trains members of unlike shapes, with an engine for each shape and dataset. Every list has an entry for each member.
// On a card the engines run at the same time, and on the CPU in turn within each chunk. The card is shared out once, by
// the number of members, so that no result depends on which of them are still running.
std::unique_ptr<Engine> make_mixed_engine(std::span<ResidentData* const> data, std::span<const EngineChoice> choices,
                                          std::span<const Shape> shapes, const std::vector<Member>& members);

}  // namespace mlptrain
