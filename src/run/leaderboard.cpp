// From the trials' folders to the leaderboard, best/ and the sweep's report.
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cmath>
#include <fstream>
#include <system_error>
#include <tuple>

#include "core/atomic_file.hpp"
#include "fit/training_data.hpp"
#include "mlptrain/error.hpp"
#include "report/extras.hpp"
#include "report/stored_run.hpp"
#include "run/run_folder.hpp"
#include "run/sweep.hpp"
#include "run/sweep_folder.hpp"

namespace mlptrain {
namespace {

namespace fs = std::filesystem;

// Ties keep the order of the trials, so that the ranking does not depend on which finished first.
std::vector<RankedTrial> rank_trials(const fs::path& folder, const SweepManifest& manifest) {
  std::vector<RankedTrial> ranking;
  ranking.reserve(manifest.trials.size());
  for (const Trial& trial : manifest.trials) {
    ranking.push_back({trial, read_trial_result(folder / trial.run, manifest, trial)});
  }
  std::ranges::sort(ranking, {}, [](const RankedTrial& each) {
    const TrialResult& result = each.result;
    return std::tuple(result.status, result.status == TrialStatus::kFinished ? selection_error(result.val) : 0,
                      std::string_view(each.trial.run));
  });
  return ranking;
}

std::string leaderboard_text(const std::vector<RankedTrial>& ranking) {
  std::string text = "run,epochs,bs,lr,dropout,seed,val_r2,status,weight_decay,hidden,val_rmse\n";
  for (const auto& [trial, result] : ranking) {
    const Hyperparameters& settings = trial.settings;
    text += fmt::format("{},{},{},{},{},{},{},{},{},{},{}\n", trial.run, settings.epochs, settings.batch_size,
                        settings.learning_rate, settings.dropout, settings.seed, score_cell(result.val.r2),
                        name_of(result.status), settings.weight_decay, hidden_text(trial.hidden),
                        score_cell(result.val.rmse));
  }
  return text;
}

void copy_whole(const fs::path& from, const fs::path& to) {
  std::ifstream source(from, std::ios::binary);
  AtomicFile copy(to);
  std::array<char, 1 << 16> piece{};
  while (source.read(piece.data(), piece.size()).gcount() > 0) {
    copy.write({piece.data(), static_cast<std::size_t>(source.gcount())});
  }
  if (!source.eof()) {
    throw Error(fmt::format("cannot read {}: {}", from.string(), std::generic_category().message(errno)));
  }
  copy.commit();
}

void copy_run(const fs::path& from, const fs::path& to) {
  copy_whole(from / kConfigFile, to / kConfigFile);  // First, for it marks the other files as a run's.
  for (const fs::directory_entry& file : fs::directory_iterator(from)) {
    const std::string name = file.path().filename();
    if (!file.is_regular_file() || name.starts_with('.') || name == kTrialFile || name == kSummaryFile) continue;
    if (name != kConfigFile && !name.starts_with("events.")) copy_whole(file, to / name);
  }
  copy_summary(from, to);
}

// metrics.csv as the TensorBoard log takes it. The log needs no times.
std::vector<EpochRecord> stored_loss_curve(const fs::path& run) {
  const report::LossCurves losses = report::read_losses(run);
  std::vector<EpochRecord> loss_curve;
  loss_curve.reserve(losses.train.size());
  for (std::size_t i = 0; i < losses.train.size(); ++i) {
    loss_curve.push_back({losses.train[i].y, i < losses.val.size() ? losses.val[i].y : NAN, 0});
  }
  return loss_curve;
}

// best/ stays as it is while the same trial leads, so a run that was extended there is not lost.
void write_best(SweepState& sweep, const TrainingSet* set, int threads) {
  const auto& [trial, result] = *sweep.best();
  const fs::path source = sweep.folder / trial.run, best = sweep.folder / kBestFolder;
  const bool is_current = read_trial_result(best, sweep.manifest, trial).status == TrialStatus::kFinished;
  if (is_current && fs::exists(best / kPreviousSummaryFile)) return;
  if (is_current && set != nullptr && fs::exists(best / report::kAnalysisFile)) return;

  const FolderClaim claim(best);
  claim.remove_unfinished_files();
  if (!is_current) {
    clear_run(best);
    copy_run(source, best);
  }
  if (set != nullptr) {
    TensorBoardWriter log(best, stored_loss_curve(best));
    const std::string pt_name = pt_file_name(read_run_config(best));
    sweep.warnings = write_extras(best, load_model(best), *set, pt_name, log, threads).warnings;
    if (!is_current && fs::exists(best / report::kAnalysisFile)) {
      copy_whole(best / report::kAnalysisFile, source / report::kAnalysisFile);
    }
  } else {
    if (!is_current) const TensorBoardWriter log(best, stored_loss_curve(best));
    rebuild_run_report(best);
  }
  write_trial_result(best, sweep.manifest, trial, result);
}

}  // namespace

SweepState merge_sweep(const fs::path& folder, const TrainingSet* set, int threads) {
  // The trials are read under the lock, so the last process to merge has seen the work of all.
  const FolderClaim claim = claim_sweep_folder(folder);
  SweepState sweep;
  sweep.folder = folder;
  sweep.manifest = read_manifest(folder);
  sweep.ranking = rank_trials(folder, sweep.manifest);
  write_file(folder / kLeaderboardFile, leaderboard_text(sweep.ranking));
  if (sweep.best() != nullptr) {
    write_best(sweep, set, threads);
    sweep.test = report::read_summary(folder / sweep.best()->trial.run).test;
  }
  write_file(folder / kSweepPageFile, report::render_html(sweep_page(sweep)));
  return sweep;
}

}  // namespace mlptrain
