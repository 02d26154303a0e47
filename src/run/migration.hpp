// Checkpoints of formats 1 and 2, and the sweeps of their time, hold no plan. This is the one place that finds it
// again.
#pragma once

#include <cstdint>

#include "features/load.hpp"

namespace mlptrain {

// The training set that had this fingerprint, by the rules of whichever release made it. `model` is that of --init, if
// there was one. Where no rules give the fingerprint, the data has changed, and the result has another one.
TrainingSet load_without_plan(const TrainingSources& sources, LoadOptions options, const Schema* model,
                              std::uint64_t fingerprint);

}  // namespace mlptrain
