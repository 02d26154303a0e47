// Trials of one shape, trained in one engine, each into its own run folder.
#pragma once

#include <cstddef>
#include <vector>

#include "run/folder_claim.hpp"
#include "run/observer.hpp"
#include "run/sweep_json.hpp"
#include "split/split.hpp"

namespace mlptrain {

// What all groups of a sweep share. Nothing in it changes.
struct SweepContext {
  const SweepOptions& options;
  const SweepManifest& manifest;
  std::vector<Fold> folds;
  Timings startup;

  // A trial's own ensemble, then one for each fold.
  [[nodiscard]] std::size_t members_per_trial() const { return options.base.ensemble * (1 + folds.size()); }
};

struct ClaimedTrial {
  Trial trial;
  FolderClaim folder;
};

class TrialObserver : public RunObserver {
 public:
  // After each chunk, with the sum of the shares done of the trials that are still training.
  virtual void trials_in_progress(double shares_done) = 0;
  virtual void concluded(const Trial& trial, const TrialResult& result) = 0;
};

// Goes on from the trials' checkpoints. A trial is written as soon as it ends; if the observer stops the work, the
// others get a checkpoint.
void train_trials(const SweepContext& sweep, TrainingDevice& device, const std::vector<ClaimedTrial>& trials,
                  TrialObserver& observer);

}  // namespace mlptrain
