// Trials of one shape, trained in one engine, each into its own run folder.
#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <vector>

#include "search/folds.hpp"
#include "search/search_json.hpp"
#include "train/folder_claim.hpp"

namespace mlptrain {

// What all groups of a sweep share. Nothing in it changes.
struct SweepContext {
  const SweepOptions& options;
  const SweepManifest& manifest;
  std::vector<Fold> folds;
  double load_seconds;

  // A trial's own ensemble, then one for each fold.
  [[nodiscard]] std::size_t members_per_trial() const { return options.base.ensemble * (1 + folds.size()); }
};

struct ClaimedTrial {
  Trial trial;
  FolderClaim folder;
};

struct TrialListener {
  // After each chunk, with the sum of the shares done of the trials that are still open.
  std::function<Next(double trials_done)> progress;
  std::function<void(const Trial&, const TrialResult&)> concluded;
  std::function<void(const std::string&)> warning;
};

// Goes on from the trials' checkpoints. A trial is written as soon as it ends; where the listener asks for a pause, the
// others get a checkpoint.
void train_trials(const SweepContext& sweep, Workbench& bench, const std::vector<ClaimedTrial>& trials,
                  const TrialListener& listener);

}  // namespace mlptrain
