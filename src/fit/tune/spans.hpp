// How far back the averages should reach, chosen on validation rows.
#pragma once

#include "fit/tune.hpp"

namespace mlptrain {

// The small network by which spans are compared.
inline const Architecture kSpanArchitecture = {{64, 64}};

// Tries ever longer runs of the training set's spans, and leaves the set with only the best, which may be none.
void choose_spans(TrainingData& data, const TuneSpec& spec, std::span<const Holdout> holdouts,
                  const TuneObserver& observer);

}  // namespace mlptrain
