#pragma once

#include <cstdint>
#include <vector>

#include "core/dataset.hpp"
#include "data/training_set.hpp"

namespace mlptrain {

struct Split {
  std::vector<RowIndex> train, val, test;  // Each in ascending order.
};

// Throws InputError for a share outside [0, 1).
void check_split_options(const SplitOptions& options);

// A share above 0 gets at least one row. The test rows do not depend on val_fraction. `train` is empty where the rows
// are too few.
Split split_rows(std::int64_t rows, const SplitOptions& options, int threads = 1);

}  // namespace mlptrain
