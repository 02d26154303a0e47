// A Plan as checkpoints and sweeps store it. docs/reliability.md describes the fields.
#pragma once

#include <string>
#include <string_view>

#include "features/training_set.hpp"

namespace mlptrain {

std::string plan_to_json(const Plan& plan);
Plan plan_from_json(std::string_view text);  // Throws InputError.

}  // namespace mlptrain
