// From a file to the best model that the time allows: successive halving, then an ensemble of the winner.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>

#include "search/observer.hpp"
#include "search/workbench.hpp"
#include "train/run.hpp"

namespace mlptrain {

struct TuneOptions {
  DataOptions data = [] {
    DataOptions usual;
    usual.split.val_fraction = 0.2;  // It costs the model nothing, since the ensemble learns from these rows too.
    return usual;
  }();
  double time_limit = 60;
  std::optional<int> trials;  // In place of the time limit.
  std::uint64_t seed = 0;
  Hidden hidden;  // Empty: searched.
  std::int64_t most_epochs = 2000;
  std::optional<int> ensemble;
  ComputeOptions compute;
};

Flags tune_flags(TuneOptions& options);

// Sets --split-seed's default. Throws InputError for options that contradict each other.
void settle_tune_options(TuneOptions& options, const Flags& flags);

struct TuneRequest {
  TuneOptions options;
  std::string out;  // Empty: a new folder under runs/.
  bool force = false;
};

struct TuneResult {
  std::filesystem::path folder;
  std::optional<FinishedRun> run;  // The best so far, even where the observer stopped it. None if there was none yet.
  std::string choice;              // A sentence on what was chosen, and how.
  bool stopped = false;
};

// An earlier run in the folder stays whole until the new one is ready to be written.
TuneResult run_tune(const TuneRequest& request, SearchObserver& observer);

}  // namespace mlptrain
