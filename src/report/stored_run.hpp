// A finished run, as read from its folder. Every report is made from this, so a later one equals the first.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "features/training_set.hpp"
#include "model/scores.hpp"
#include "report/analysis.hpp"
#include "report/chart.hpp"
#include "report/tensorboard.hpp"

namespace mlptrain::report {

inline constexpr std::int64_t kMostOutcomes = 200'000;  // Rows times targets.
inline constexpr std::int64_t kLeastOutcomeRows = 2000;

struct RunSummary {
  std::string device_name, engine, precision, network, command;
  std::vector<std::string> targets;
  std::int64_t train_rows = 0, val_rows = 0, test_rows = 0, dropped_rows = 0;
  std::int64_t threads = 0, members = 0, epochs = 0, steps = 0;
  std::vector<std::int64_t> best_epochs;   // Whose weights each member kept; empty where they kept their last.
  std::optional<Scores> train, val, test;  // Version 0.1.0 wrote no `train`.
  bool unstable = false;
  bool has_groups = false;
  KeyColumns time;                                      // Of the test rows.
  std::vector<std::pair<std::string, double>> seconds;  // By phase.
  HyperparameterList options;                           // A list's items are joined by commas.
  DataNotes notes;
};

// x is the epoch.
struct LossCurves {
  std::vector<Point> train, val;
};

struct StoredRun {
  RunSummary summary;
  LossCurves losses;
  std::optional<Analysis> analysis;
  Outcomes outcomes;  // The test rows, or an even sample of very many; without any, the analysis's sample.

  [[nodiscard]] bool is_evaluation() const {
    return summary.engine.empty();
  }  // Of a trained model, and so with no run behind it.
  [[nodiscard]] std::string scored_on() const { return analysis ? analysis->scored_on : "test"; }
  [[nodiscard]] std::optional<Scores> scores() const;  // The network's, on those rows.
};

// These throw InputError, naming the file.
StoredRun read_run(const std::filesystem::path& folder);
RunSummary read_summary(const std::filesystem::path& folder);
LossCurves read_losses(const std::filesystem::path& folder);
std::optional<Analysis> read_analysis(const std::filesystem::path& folder, std::size_t targets);  // None if absent.

inline constexpr const char* kAnalysisFile = "analysis.json";

void write_analysis(const std::filesystem::path& folder, const Analysis& analysis);

}  // namespace mlptrain::report
