// A model's codes for missing, applied to new rows.
#pragma once

#include <vector>

#include "features/schema.hpp"

namespace mlptrain {

// Where to look for further codes: values that look like one, and lie far outside the model's range.
enum class CodeSearch { kNowhere, kInTargets, kEverywhere };

// Those of --na, and the column's own.
std::vector<double> codes_of(const Schema& schema, const Column& column);

// Adds each code as a float32 holds it, where that differs.
std::vector<double> with_float_forms(std::vector<double> codes);

// From this size on, a value is an instrument's sign of overload, and so is missing. It may be infinite.
double overload_limit(const Schema& schema, const Column& column);

// The table holds the schema's features, and then perhaps its targets. The values in `real` stay.
void blank_model_codes(Table& table, const Schema& schema, CodeSearch search, const std::vector<double>& real);

}  // namespace mlptrain
