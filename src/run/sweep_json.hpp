// The JSON files of a sweep. docs/search.md describes them.
#pragma once

#include <cmath>
#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "model/scores.hpp"
#include "run/sweep_options.hpp"

namespace mlptrain {

inline constexpr int kSweepFormat = 1;
inline constexpr const char* kSweepFile = "sweep.json";
inline constexpr const char* kLeaderboardFile = "leaderboard.csv";
inline constexpr const char* kSweepPageFile = "report.html";
inline constexpr const char* kBestFolder = "best";

// The content of sweep.json, written once before the first trial. A report needs only this and the trials' folders.
struct SweepManifest {
  std::string id;    // A hash of the data and the settings.
  std::string data;  // The data's fingerprint.
  std::map<std::string, std::string> settings;
  std::string command;
  std::vector<std::string> targets;
  int folds = 0;
  std::int64_t ranking_rows = 0, test_rows = 0;
  std::optional<Plan> plan;   // A sweep of version 0.1.0 has none.
  std::vector<Trial> trials;  // The file holds only those of their settings that the lists vary.
};

SweepManifest make_manifest(const SweepOptions& options, const TrainingSet& set);
void write_manifest(const std::filesystem::path& folder, const SweepManifest& manifest);
SweepManifest read_manifest(const std::filesystem::path& folder);  // Throws InputError.

enum class TrialStatus { kFinished, kPending, kDiverged };  // In the leaderboard's order.

const char* name_of(TrialStatus status);

struct TrialResult {
  TrialStatus status = TrialStatus::kPending;
  Score val = {NAN, NAN, NAN, NAN};  // The score on the validation rows, or on all folds together.
  std::vector<double> fold_r2 = {};
  std::string message = {};  // How the trial diverged, if it did.
};

// The result is the last file written to a trial's folder, and so marks the trial as complete.
void write_trial_result(const std::filesystem::path& folder, const SweepManifest& sweep, const Trial& trial,
                        const TrialResult& result);

// Returns a pending result unless the folder holds every file of this trial of this sweep.
TrialResult read_trial_result(const std::filesystem::path& folder, const SweepManifest& sweep, const Trial& trial);

struct RankedTrial {
  Trial trial;
  TrialResult result;
};

// The present state of a sweep, finished or not.
struct SweepState {
  std::filesystem::path folder;
  SweepManifest manifest;
  std::vector<RankedTrial> ranking;  // Best first.
  std::optional<Scores> test;        // The best trial's test scores.
  std::vector<std::string> warnings;

  [[nodiscard]] std::int64_t count(TrialStatus status) const;
  [[nodiscard]] const RankedTrial* best() const;  // Null while no trial has finished.
};

// Returns the ASCII text that --json prints.
std::string sweep_summary_text(const SweepState& sweep);

// Copies a trial's summary.json, with `out` naming its new place.
void copy_summary(const std::filesystem::path& from_folder, const std::filesystem::path& to_folder);

}  // namespace mlptrain
