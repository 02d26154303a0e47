// Every combination of some lists of settings, trained on one split and ranked.
#pragma once

#include "report/page.hpp"
#include "run/observer.hpp"
#include "run/sweep_json.hpp"

namespace mlptrain {

struct SweepResult {
  SweepState state;
  bool stopped = false;  // By the observer, before this process's share was done.
};

// Trains what is left of this process's share, then merges all that the folder holds. A sweep that is refused leaves
// nothing behind. `options` are resolved. Throws DivergedError only if every trial diverged.
SweepResult run_sweep(SweepOptions options, const Destination& destination, RunObserver& observer);

// Merges the trials' folders, from all processes, into the leaderboard, best/ and the report.
// Only the best trial's baselines and feature importance need `set`. Without it they are those that an earlier merge
// left with that trial, if any. Throws InputError where the folder holds no sweep.
SweepState merge_sweep(const std::filesystem::path& folder, const TrainingSet* set, int threads = 1);

// The first `most_rows` of the ranking, for people. Of the settings, it shows those that differ between trials.
report::Table leaderboard_table(const SweepState& sweep, std::size_t most_rows);

// The report that compares the trials. It reads the loss curves of the best few.
report::Page sweep_page(const SweepState& sweep);

}  // namespace mlptrain
