// The files that a finished run gets beside its model and scores: plots, the report and the .pt file.
#pragma once

#include <filesystem>
#include <future>
#include <optional>
#include <string>
#include <vector>

#include "features/training_set.hpp"
#include "model/model.hpp"
#include "model/scores.hpp"
#include "report/analysis.hpp"
#include "report/stored_run.hpp"

namespace mlptrain {

struct Extras {
  // The test scores of least squares fitted to the training rows. Absent without test rows, or with too many inputs.
  std::optional<Scores> linear;
  std::string diagnosis, notice;
  std::vector<std::string> warnings;  // Finished sentences. They hold users' text, unescaped.
};

// Writes the PyTorch file `pt_name` (for a plain network), analysis.json, scatter.png, loss.png and report.html, and
// ends `log` with the scatter plot and the hyperparameters. `folder` must already hold summary.json, metrics.csv and,
// where there are test rows, test_predictions.csv. An extra that fails becomes a warning, and the others are still
// written. `baselines` is score_baselines(set), if the caller has started that already.
Extras write_extras(const std::filesystem::path& folder, const Model& model, const TrainingSet& set,
                    const std::string& pt_name, TensorBoardWriter& log, int threads,
                    std::future<report::Analysis> baselines = {});

// Draws the plots and report.html, and returns the page's path.
std::filesystem::path write_report(const std::filesystem::path& folder, const report::StoredRun& run, int threads);

// Draws scatter.png, loss.png and report.html again from the run folder alone, and returns the page's path. Throws
// InputError where the folder holds no finished run.
std::filesystem::path rebuild_run_report(const std::filesystem::path& folder);

}  // namespace mlptrain
