#pragma once

#include <vector>

#include "data/table.hpp"
#include "model/model.hpp"

namespace mlptrain {

// Both give [rows, targets] for all the rows, in the targets' own units. The table's columns are the features of
// `schema`, in order; that is the model's own, or another that makes the same inputs.
std::vector<double> predict(const Model& model, const Device& device, const Dataset& encoded);
std::vector<double> predict(const Model& model, const Device& device, const Table& table, const Schema& schema);

}  // namespace mlptrain
