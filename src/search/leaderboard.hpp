// From the trials' folders, whoever wrote them, to the leaderboard, best/ and the report.
#pragma once

#include <filesystem>

#include "data/training_set.hpp"
#include "search/search_json.hpp"

namespace mlptrain {

// Only the best trial's baselines and feature importance need `set`. Without it they are those that an earlier merge
// left with that trial, if any. Throws InputError where the folder holds no sweep.
SweepState merge_sweep(const std::filesystem::path& folder, const TrainingSet* set, int threads = 1);

}  // namespace mlptrain
