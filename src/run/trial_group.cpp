#include "run/trial_group.hpp"

#include <fmt/core.h>

#include <cmath>
#include <deque>
#include <utility>

#include "fit/fit.hpp"
#include "run/results.hpp"
#include "run/run_folder.hpp"
#include "run/sweep_folder.hpp"

namespace mlptrain {
namespace {

namespace fs = std::filesystem;

// The folder of one model of a group.
class TrialFolder {
 public:
  TrialFolder(const SweepContext& sweep, const ClaimedTrial& claimed, const TrainOptions& options,
              TrainingDevice& device, FitGroup& group, std::size_t model, TrialObserver& observer)
      : sweep_(sweep),
        trial_(claimed.trial),
        path_(claimed.folder.path()),
        group_(group),
        model_(model),
        observer_(observer) {
    claimed.folder.remove_unfinished_files();
    fs::remove(path_ / kTrialFile);
    const CheckpointInfo expected = {device.set().fingerprint, fixed_settings(options), "", "", {}};
    const std::optional<Timings> earlier = restore(own_, path_, expected, 0, ensemble_);
    if (!earlier) clear_run(path_);
    if (earlier && !sweep.folds.empty())
      restore(folds_, path_ / kFoldsFolder, expected, ensemble_, sweep.members_per_trial() - ensemble_);
    write_config(path_, options);
    writer_.emplace(claimed.folder, options, device, sweep.startup + earlier.value_or(Timings()));
  }

  void checkpoint() {
    const std::span<const MemberRecord> members = group_.members(model_);
    const std::size_t first = group_.first_member(model_);
    writer_->save_checkpoint(own_, group_.seconds(model_), members.first(ensemble_), group_.states(first));
    if (sweep_.folds.empty() || group_.has_ended(model_)) return;
    fs::create_directory(path_ / kFoldsFolder);
    writer_->save_checkpoint(folds_, group_.seconds(model_), members.subspan(ensemble_),
                             group_.states(first + ensemble_));
  }

  void finished(FitResult fit) {
    const auto [val, fold_r2] =
        fit.cross_validation ? *fit.cross_validation : CrossValidation{fit.val->scores.overall, {}};
    if (!std::isfinite(val.mse) || std::isinf(val.r2)) {
      throw DivergedError("training diverged: the predictions for the validation rows are not finite numbers");
    }
    writer_->write_trial_extras(writer_->write_results(std::move(fit)), val, observer_);
    conclude({TrialStatus::kFinished, val, fold_r2});
  }

  void diverged(const DivergedError& error) {
    writer_->write_metrics(group_.loss_curve(model_));  // They show how it came about.
    conclude({.status = TrialStatus::kDiverged, .message = error.what()});
  }

  [[nodiscard]] double share_in_progress() const { return writer_ ? share_done(group_.members(model_)) : 0; }

 private:
  // An unusable checkpoint costs only time: members are independent, and each repeats the same steps.
  std::optional<Timings> restore(CheckpointStore& store, const fs::path& folder, const CheckpointInfo& expected,
                                 std::size_t first, std::size_t count) {
    try {
      std::optional<Checkpoint> saved = store.load();
      if (saved && saved->data_fingerprint == expected.data_fingerprint && saved->members.size() == count &&
          !changed_setting(saved->settings, expected.settings)) {
        for (std::size_t i = 0; i < count; ++i)
          group_.trainer().restore(group_.first_member(model_) + first + i, saved->take(i));
        return saved->seconds;
      }
    } catch (const InputError&) {
      observer_.warning(fmt::format("the checkpoint in {} cannot be used, so it starts again", folder.string()));
    }
    store = CheckpointStore(folder);
    return std::nullopt;
  }

  void conclude(const TrialResult& result) {
    writer_.reset();
    write_trial_result(path_, sweep_.manifest, trial_, result);
    remove_folds(path_);
    observer_.concluded(trial_, result);
  }

  const SweepContext& sweep_;
  const Trial& trial_;
  fs::path path_;
  FitGroup& group_;
  std::size_t model_, ensemble_ = sweep_.options.base.ensemble;
  TrialObserver& observer_;
  CheckpointStore own_{path_}, folds_{path_ / kFoldsFolder};
  std::optional<RunWriter> writer_;  // Until the trial is concluded.
};

}  // namespace

void train_trials(const SweepContext& sweep, TrainingDevice& device, const std::vector<ClaimedTrial>& trials,
                  TrialObserver& observer) {
  const auto options_of = [&](std::size_t i) { return trial_options(sweep.options, trials[i].trial, device.info()); };
  std::vector<std::vector<Member>> models(trials.size());
  for (std::size_t i = 0; i < trials.size(); ++i) models[i] = make_members(options_of(i).spec(), device.set());
  FitGroup group(device, models, sweep.folds);
  std::deque<TrialFolder> folders;
  for (std::size_t i = 0; i < trials.size(); ++i)
    folders.emplace_back(sweep, trials[i], options_of(i), device, group, i, observer);
  const auto progress = [&](const FitGroup&) {
    double shares = 0;
    for (const TrialFolder& folder : folders) shares += folder.share_in_progress();
    observer.trials_in_progress(shares);
  };
  group.run({.progress = progress,
             .should_stop = [&] { return observer.should_stop(); },
             .checkpoint_seconds = sweep.options.base.checkpoint_seconds,
             .checkpoint = [&](FitGroup&, std::size_t i) { folders[i].checkpoint(); },
             .finished = [&](std::size_t i, FitResult result) { folders[i].finished(std::move(result)); },
             .diverged = [&](std::size_t i, const DivergedError& error) { folders[i].diverged(error); }});
}

}  // namespace mlptrain
