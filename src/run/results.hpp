// The one writer of a run folder's checkpoints and results.
#pragma once

#include <filesystem>
#include <future>
#include <optional>
#include <span>
#include <string>

#include "fit/result.hpp"
#include "report/analysis.hpp"
#include "report/tensorboard.hpp"
#include "run/checkpoint.hpp"
#include "run/folder_claim.hpp"
#include "run/metrics_file.hpp"
#include "run/observer.hpp"
#include "run/options.hpp"

namespace mlptrain {

struct FinishedRun {
  std::filesystem::path folder;
  FitResult result;
  std::string summary;                // The content of summary.json.
  std::optional<Scores> linear = {};  // The linear baseline's scores on the test rows.
  std::string diagnosis = {};
};

class RunWriter {
 public:
  // `earlier` is the time spent before training began in this process. It is added to all times that are written.
  // Every write throws Error once the claim, which must outlive the writer, is lost.
  RunWriter(const FolderClaim& claim, TrainOptions options, TrainingDevice& device, const Timings& earlier);

  // Where a card does the training, fits the report's baselines meanwhile on a spare thread.
  void start_baselines();

  // In both, `loss_curve` continues that of earlier calls. The first writes TensorBoard's log, and the second
  // metrics.csv.
  void log_epochs(std::span<const EpochRecord> loss_curve);
  void write_metrics(std::span<const EpochRecord> loss_curve);

  void save_checkpoint(CheckpointStore& store, const Timings& seconds, std::span<const MemberRecord> members,
                       const StateSource& state);

  // Writes the model, metrics.csv, test_predictions.csv and, last, summary.json.
  FinishedRun write_results(FitResult result);

  // One of these follows, and a failure in it is only a warning. A sweep's trial gets just its log and its .pt.
  void write_extras(FinishedRun& run, RunObserver& observer);
  void write_trial_extras(const FinishedRun& run, const Score& ranked_by, RunObserver& observer);

 private:
  [[nodiscard]] std::string summary_text(const FitResult& result) const;

  const FolderClaim& claim_;
  std::filesystem::path folder_ = claim_.path();
  TrainOptions options_;
  std::vector<Architecture> architectures_ = options_.spec().architectures();
  TrainingDevice& device_;
  Timings earlier_;
  MetricsFile metrics_{folder_};
  std::optional<TensorBoardWriter> log_;
  std::size_t logged_epochs_ = 0;
  std::future<report::Analysis> baselines_;
};

}  // namespace mlptrain
