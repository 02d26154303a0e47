// A training set with only a part of its history, for tune to compare.
#pragma once

#include "features/training_set.hpp"

namespace mlptrain {

// The measured past of the targets is no part of the choice, and always stays.
struct HistoryChoice {
  std::vector<int> spans, lags = {};
  std::vector<std::size_t> lagged = {};  // The features that have the lags.
  bool feedback = false;
};

HistoryChoice history_choice_of(const Schema& schema);  // All that it has.

// The places of the schema's inputs that the choice keeps.
std::vector<int> inputs_of(const Schema& schema, const HistoryChoice& choice);

// The set as it would be had it been made with only this history. Given `rows`, in ascending order, it has only those,
// all as training rows, and can serve neither a run folder nor feedback.
TrainingSet with_history(const TrainingSet& set, const HistoryChoice& choice,
                         const std::vector<RowIndex>* rows = nullptr);

}  // namespace mlptrain
