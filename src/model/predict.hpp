#pragma once

#include <vector>

#include "data/table.hpp"
#include "model/model.hpp"

namespace mlptrain {

// Both give [rows, targets] for all the rows, in the targets' own units. The table's columns are the features of
// `schema`, in order; that is the model's own, or another that makes the same inputs.
std::vector<double> predict(const Model& model, const Device& device, const Dataset& encoded);

// This one throws InputError for a prediction that is not finite.
std::vector<double> predict(const Model& model, const Device& device, const Table& table, const Schema& schema);

// Throws InputError, naming the row and the input that lies farthest out. `numbers` gives each row's data row, from 1.
void require_finite(const Model& model, const Dataset& encoded, std::span<const double> predicted,
                    std::span<const std::int64_t> numbers);

}  // namespace mlptrain
