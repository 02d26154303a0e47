#pragma once

#include <span>
#include <string>
#include <utility>
#include <vector>

#include "features/training_set.hpp"
#include "table/column_builder.hpp"

namespace mlptrain {

// x is [rows, features] and y is [rows, targets].
inline TrainingTable table_of(std::span<const double> x, std::span<const double> y,
                              const std::vector<std::string>& features, const std::vector<std::string>& targets) {
  const std::size_t rows = x.size() / features.size();
  TrainingTable source = {{"the data", 0, static_cast<std::int64_t>(rows), {}}, {targets.size(), true}};
  for (const auto& [values, names] : {std::pair(x, &features), std::pair(y, &targets)}) {
    for (std::size_t i = 0; i < names->size(); ++i) {
      source.table.columns.push_back(number_column((*names)[i], &values[i], rows, std::ssize(*names)));
    }
  }
  return source;
}

}  // namespace mlptrain
