#pragma once

#include "features/training_set.hpp"

namespace mlptrain {

// The set that make_training_set would have made with only these of its spans. With `rows`, the result has only
// the schema, and the inputs and targets of those rows.
TrainingSet with_spans(const TrainingSet& set, const std::vector<int>& spans,
                       const std::vector<RowIndex>* rows = nullptr);

}  // namespace mlptrain
