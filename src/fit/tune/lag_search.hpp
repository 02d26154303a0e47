// Which lags, and of which features, lower the cross-validated error of ridge regression.
#pragma once

#include <functional>

#include "features/history_subset.hpp"

namespace mlptrain {

// Chooses among the lags that the set has: how far back they reach, the dead time before they begin, and their
// features. The result has no lags where none pays, and never spans or feedback. It is the best so far once `may_go_on`
// says no.
HistoryChoice choose_lags(const TrainingSet& set, const std::function<bool()>& may_go_on);

}  // namespace mlptrain
