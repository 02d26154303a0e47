// Which averages, lags and feedback a model should have, chosen on validation rows.
#pragma once

#include "fit/tune.hpp"

namespace mlptrain {

// The small network by which kinds of history are compared.
inline const Architecture kHistoryArchitecture = {{64, 64}};

// Leaves the training set with only the best part of its history, which may be none.
void choose_history(TrainingData& data, const TuneSpec& spec, std::span<const Holdout> holdouts,
                    const TuneObserver& observer);

}  // namespace mlptrain
