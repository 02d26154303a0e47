#pragma once

#include <vector>

#include "model/model.hpp"
#include "table/table.hpp"

namespace mlptrain {

// Both predict all the rows. The table's columns are the features of
// `schema`, in order; that is the model's own, or another that makes the same inputs.
Prediction predict(const Model& model, const Device& device, const Dataset& encoded);

// This one throws InputError for a prediction that is not finite.
Prediction predict(const Model& model, const Device& device, const Table& table, const Schema& schema);

// Predicts the first row of `encoded` on the CPU, for whatever values it has at each call. Both must outlive the
// result.
std::function<Prediction()> make_live_predictor(const Model& model, const Dataset& encoded);

// Throws InputError, naming the row and the input that lies farthest out. `numbers` gives each row's data row, from 1.
void require_finite(const Model& model, const Dataset& encoded, std::span<const double> predicted,
                    std::span<const std::int64_t> numbers);

}  // namespace mlptrain
