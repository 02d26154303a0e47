#pragma once

#include <vector>

#include "features/training_set.hpp"

namespace mlptrain {

// The set that make_training_set would have made with only these of its spans. With `rows`, it holds only those, and
// nothing but their data.
TrainingSet with_spans(const TrainingSet& set, const std::vector<int>& spans,
                       const std::vector<RowIndex>* rows = nullptr);

}  // namespace mlptrain
