// The part of a run that starting and resuming share: one process's work in a folder that it has claimed.
#pragma once

#include <filesystem>
#include <future>
#include <memory>
#include <optional>
#include <vector>

#include "report/analysis.hpp"
#include "report/tensorboard.hpp"
#include "train/checkpoint.hpp"
#include "train/metrics_file.hpp"
#include "train/run.hpp"
#include "train/stopwatch.hpp"

namespace mlptrain {

class Session {
 public:
  // Reads the data and allocates everything, but writes nothing. `clock` has run since before `device` was chosen.
  Session(std::filesystem::path folder, TrainOptions options, const std::optional<Model>& initial, Device device,
          Stopwatch clock);

  // Throws InputError where the data or the settings are not those of the checkpoint.
  void restore(Checkpoint checkpoint, CheckpointStore store);

  void announce(RunObserver& observer) const;
  [[nodiscard]] const EngineChoice& choice() const { return choice_; }

  RunResult run(RunObserver& observer);

 private:
  void train_until_checkpoint(RunObserver& observer, TensorBoardWriter& log);
  void save();
  FinishedRun finish(RunObserver& observer, TensorBoardWriter& log);
  [[nodiscard]] Timings timings() const;

  std::filesystem::path folder_;
  TrainOptions options_;
  Device device_;
  Stopwatch clock_;
  Timings seconds_;  // The total is that of earlier processes; clock_ has this one's.
  TrainingSet set_;
  EngineChoice choice_;
  std::unique_ptr<ResidentData> data_;
  std::optional<Trainer> trainer_;
  std::vector<EpochRecord> history_;
  CheckpointStore checkpoints_{folder_};
  MetricsFile metrics_{folder_};
  std::future<report::Analysis> baselines_;
  bool restored_ = false;
};

// The settings that decide the way of training, by the names of their flags.
std::map<std::string, std::string> fixed_settings(TrainOptions options);

// The states of the members from `first` on. It throws DivergedError for one that is not finite.
StateSource finite_states(Trainer& trainer, std::size_t first, const Schema& schema);

CheckpointInfo checkpoint_info(const TrainOptions& options, const TrainingSet& set, const EngineChoice& choice,
                               const Timings& seconds);

}  // namespace mlptrain
