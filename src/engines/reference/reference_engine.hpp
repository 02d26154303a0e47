#pragma once

#include <memory>
#include <vector>

#include "core/dataset.hpp"
#include "core/member.hpp"
#include "core/shape.hpp"
#include "engines/engine.hpp"

namespace mlptrain {

// The engine that judges the others: float64, one thread, written as the maths is. `data` must outlive it.
std::unique_ptr<Engine> make_reference_engine(const Dataset& data, const Shape& shape,
                                              const std::vector<Member>& members);

}  // namespace mlptrain
