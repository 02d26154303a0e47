// Parts of the training rows, and the scores on them.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "data/training_set.hpp"
#include "model/scores.hpp"

namespace mlptrain {

// Both keep the order of the rows that they were cut from.
struct Fold {
  RowList chosen, others;
};

// Ranks the rows, at random or for a tail split from the last one back, and chooses the ranks from `begin` to `end`.
Fold make_fold(const std::vector<RowIndex>& rows, const SplitOptions& split, std::int64_t begin, std::int64_t end);

// Every row is chosen by exactly one.
std::vector<Fold> make_folds(const std::vector<RowIndex>& rows, const SplitOptions& split, int count);

// At most `count` of the rows, in time proportional to that. A smaller sample is part of a larger one.
RowList sample_rows(const RowList& rows, std::int64_t count, std::uint64_t seed);

// Pools the predictions, [rows, targets], of several folds: R² is then defined even for folds of one row.
void add_predictions(Scorer& scorer, const TrainingSet& set, std::span<const RowIndex> rows,
                     std::span<const double> predicted);

// What a choice minimises: 1 - R², which weighs all targets alike, or the MSE where a target does not vary.
double selection_error(const Score& score);

// For a CSV file: digits that read back exactly, or nothing for a score that is not defined.
std::string score_cell(double value);

}  // namespace mlptrain
