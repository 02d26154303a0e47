#pragma once

#include <cstdint>
#include <string>

#include "data/schema.hpp"
#include "model/scores.hpp"

namespace mlptrain {

// What `eval --json` prints. A score that is not defined is null.
std::string evaluation_json(const Schema& schema, const Scores& scores, std::int64_t rows, std::int64_t dropped_rows);

}  // namespace mlptrain
