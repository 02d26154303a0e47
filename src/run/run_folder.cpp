#include "run/run_folder.hpp"

#include <fmt/core.h>

#include <array>
#include <cmath>
#include <fstream>

#include "core/atomic_file.hpp"
#include "mlptrain/error.hpp"
#include "options/config.hpp"
#include "report/json.hpp"
#include "run/checkpoint.hpp"

namespace mlptrain {
namespace {

namespace fs = std::filesystem;

// Run folders are recognised by this line, so it must never change.
constexpr std::string_view kConfigHeading = "# The settings of an mlptrain run.";

// The summary goes first, since it is what says that a run is finished.
constexpr std::array kResultFiles = {kSummaryFile,     kTrialFile,      kTuningFile,   kModelFileName, kMetricsFile,
                                     kPredictionsFile, "analysis.json", "scatter.png", "loss.png",     "report.html"};

// The settings, with the --epochs of the summary in `file`. None where that cannot be read.
std::optional<FitOptions> as_summarized(const fs::path& file, FitOptions settings) {
  try {
    report::read_json(file, [&](const report::Json& json) { settings.epochs = json.at("options").at("epochs"); });
    return settings;
  } catch (const InputError&) {
    return std::nullopt;
  }
}

}  // namespace

std::string pt_file_name(const FitOptions& settings) { return run_name(settings) + ".pt"; }

bool is_run_folder(const fs::path& folder) {
  std::string start(kConfigHeading.size(), '\0');
  return std::ifstream(folder / kConfigFile).read(start.data(), std::ssize(start)) && start == kConfigHeading;
}

bool is_vacant(const FolderClaim& folder) {
  const std::size_t files = folder.contents().size();
  return files == 0 || (files == 1 && is_run_folder(folder.path()));
}

FolderClaim claim_new_folder(const Destination& destination, const std::string& name) {
  const auto& [out, force] = destination;
  if (!out.empty()) {
    FolderClaim folder(out);
    if (force || is_vacant(folder)) return folder;
    if (!is_run_folder(out)) {
      throw InputError(fmt::format("{} is not empty; choose another --out, or add --force to write into it", out));
    }
    throw InputError(fmt::format(
        "{} is not empty: it holds a run. Choose another --out, add --force to replace the run, or go on with "
        "`mlptrain resume {}`",
        out, shell_quoted(out)));
  }
  for (int number = 1;; ++number) {
    const fs::path path = fs::path("runs") / (number == 1 ? name : fmt::format("{}-{}", name, number));
    // An existing folder is passed over unlocked: it may be another user's, or read-only.
    std::error_code absent;
    if (fs::exists(fs::symlink_status(path, absent))) continue;
    std::optional<FolderClaim> folder = FolderClaim::attempt(path);
    if (folder && folder->contents().empty()) return std::move(*folder);
  }
}

void protect_inputs(const fs::path& folder, const TrainingFiles& files) {
  for (const std::string& input : files.all_paths()) {
    if (std::error_code absent; fs::equivalent(input, folder, absent)) {
      throw InputError(
          fmt::format("the run's own tables would become part of the data in {}; choose another --out", input));
    }
    for (const char* name : kResultFiles) {
      std::error_code absent;
      if (!fs::equivalent(file_of(input), folder / name, absent)) continue;
      throw InputError(fmt::format("the run would write its {} over {}; choose another --out", name, input));
    }
  }
}

void remove_results(const fs::path& folder) {
  remove_checkpoints(folder);
  if (!is_run_folder(folder)) return;
  for (const char* name : kResultFiles) fs::remove(folder / name);
  try {
    const TrainOptions settings = read_run_config(folder);
    end_extension(folder, settings);
    fs::remove(folder / pt_file_name(settings));
  } catch (const InputError&) {  // NOLINT(bugprone-empty-catch): unreadable settings do not say which .pt is the run's.
  }
}

void begin_extension(const fs::path& folder, const FitOptions& settings) {
  const std::optional<FitOptions> finished = as_summarized(folder / kSummaryFile, settings);
  if (!finished || finished->epochs == settings.epochs) return;
  end_extension(folder, *finished);  // In case the last one was killed at its very end.
  fs::rename(folder / kSummaryFile, folder / kPreviousSummaryFile);
}

void end_extension(const fs::path& folder, const FitOptions& settings) {
  const std::optional<FitOptions> earlier = as_summarized(folder / kPreviousSummaryFile, settings);
  if (earlier && earlier->epochs != settings.epochs) fs::remove(folder / pt_file_name(*earlier));
  fs::remove(folder / kPreviousSummaryFile);
}

void write_config(const fs::path& folder, TrainOptions options) {
  write_file(folder / kConfigFile, fmt::format("{}\n# `mlptrain --config {}` repeats it.\n{}", kConfigHeading,
                                               kConfigFile, config_text(train_flags(options))));
}

TrainOptions read_run_config(const fs::path& folder) {
  TrainOptions options;
  Flags flags = train_flags(options);
  read_config(folder / kConfigFile, flags);
  options.resolve();
  return options;
}

std::string score_cell(double value) { return std::isnan(value) ? "" : fmt::format("{}", value); }

}  // namespace mlptrain
