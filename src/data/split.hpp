// The one splitter: test rows, validation rows, folds and samples.
#pragma once

#include <cstdint>
#include <vector>

#include "core/dataset.hpp"
#include "data/training_set.hpp"

namespace mlptrain {

struct Split {
  std::vector<RowIndex> train, val, test;  // Each in ascending order.
};

// A share above 0 gets at least one row. The test rows do not depend on val_fraction. `train` is empty where the rows
// are too few.
Split split_rows(std::int64_t rows, const SplitOptions& options, int threads = 1);

// Both keep the order of the rows that they were cut from.
struct Fold {
  RowList chosen, others;
};

// Ranks the rows, at random or for a tail split from the last one back, and chooses the ranks from `begin` to `end`.
Fold make_fold(const std::vector<RowIndex>& rows, const SplitOptions& split, std::int64_t begin, std::int64_t end);

// Every row is chosen by exactly one fold.
std::vector<Fold> make_folds(const std::vector<RowIndex>& rows, const SplitOptions& split, int count);

// At most `count` of the rows, in time proportional to that. A smaller sample is part of a larger one.
RowList sample_rows(const RowList& rows, std::int64_t count, std::uint64_t seed);

}  // namespace mlptrain
