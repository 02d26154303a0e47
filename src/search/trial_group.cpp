#include "search/trial_group.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "export/export.hpp"
#include "mlptrain/error.hpp"
#include "report/stored_run.hpp"
#include "search/sweep_folder.hpp"
#include "train/run_folder.hpp"
#include "train/session.hpp"

namespace mlptrain {
namespace {

namespace fs = std::filesystem;

// A trial within the group's Trainer.
struct Slot {
  const ClaimedTrial& claimed;
  TrainOptions options;
  std::size_t first_member;
  Timings earlier = {};  // Of the processes that worked on it before.
  bool open = true;
  std::map<fs::path, CheckpointStore> stores = {};  // Its own, and that of its folds.

  [[nodiscard]] const fs::path& folder() const { return claimed.folder.path(); }
};

class TrialGroup {
 public:
  TrialGroup(const SweepContext& sweep, Workbench& bench, const std::vector<ClaimedTrial>& trials,
             const TrialListener& listener)
      : sweep_(sweep),
        bench_(bench),
        set_(bench.set()),
        choice_(bench.choice(trials.front().trial.hidden)),
        listener_(listener),
        ensemble_(sweep.options.base.ensemble),
        trainer_(bench.make_trainer(trials.front().trial.hidden, make_slots(trials))) {
    for (Slot& slot : slots_) prepare(slot);
    setup_seconds_ = clock_.seconds();
  }

  void run() {
    bool stopping = false;
    Stopwatch since_checkpoint;
    const auto is_due = [&] { return since_checkpoint.seconds() >= sweep_.options.base.checkpoint_seconds; };
    const auto any_ended = [&] { return std::ranges::any_of(slots_, [&](const Slot& s) { return has_ended(s); }); };
    while (!stopping && std::ranges::any_of(slots_, &Slot::open)) {
      trainer_.run([&] {
        stopping = stopping || listener_.progress(trials_done()) == Next::kPause;
        return stopping || is_due() || any_ended() ? Next::kPause : Next::kGoOn;
      });
      const bool saving = stopping || is_due();
      for (Slot& slot : slots_) {
        if (has_ended(slot) || (slot.open && saving)) store(slot);
      }
      if (saving) since_checkpoint.lap();
    }
  }

 private:
  std::vector<Member> make_slots(const std::vector<ClaimedTrial>& trials) {
    std::vector<Member> members;
    for (const ClaimedTrial& claimed : trials) {
      slots_.push_back({claimed, trial_options(sweep_.options, claimed.trial, bench_.device()), members.size()});
      const std::vector<Member> own = make_members(slots_.back().options, set_);
      members.insert(members.end(), own.begin(), own.end());
      // With patience a fold stops by the validation rows, so that the rows it is scored on choose nothing.
      for (const Fold& fold : sweep_.folds) {
        for (const Member& member : own) members.push_back({member.settings, fold.others, member.val_rows});
      }
    }
    return members;
  }

  [[nodiscard]] std::span<const Track> tracks(const Slot& slot) const {
    return trainer_.tracks().subspan(slot.first_member, sweep_.members_per_trial());
  }

  [[nodiscard]] bool has_ended(const Slot& slot) const {
    const auto diverged = [](const Track& member) { return member.cursor.status == Status::kDiverged; };
    return slot.open &&
           (std::ranges::none_of(tracks(slot), &Track::running) || std::ranges::any_of(tracks(slot), diverged));
  }

  [[nodiscard]] double trials_done() const {
    double sum = 0;
    for (const Slot& slot : slots_) sum += slot.open ? share_done(tracks(slot)) : 0;
    return sum;
  }

  [[nodiscard]] std::size_t fold_members() const { return sweep_.members_per_trial() - ensemble_; }

  void prepare(Slot& slot) {
    slot.claimed.folder.remove_unfinished_files();
    fs::remove(slot.folder() / kTrialFile);
    if (const std::optional<Timings> earlier = restore(slot, slot.folder(), 0, ensemble_)) {
      slot.earlier = *earlier;
      if (fold_members() > 0) restore(slot, slot.folder() / kFoldsFolder, ensemble_, fold_members());
    } else {
      clear_run(slot.folder());
    }
    write_config(slot.folder(), slot.options);
  }

  // A checkpoint that is of no use costs only time: members are independent, and each takes the same way again.
  std::optional<Timings> restore(Slot& slot, const fs::path& folder, std::size_t first, std::size_t count) {
    try {
      CheckpointStore store(folder);
      std::optional<Checkpoint> saved = store.load();
      if (!saved || saved->data_fingerprint != set_.fingerprint || saved->members.size() != count ||
          saved->settings != fixed_settings(slot.options)) {
        return std::nullopt;
      }
      for (std::size_t i = 0; i < count; ++i) {
        trainer_.restore(slot.first_member + first + i, std::move(saved->members[i]));
      }
      slot.stores.emplace(folder, std::move(store));
      return saved->seconds;
    } catch (const InputError&) {
      listener_.warning(fmt::format("the checkpoint in {} cannot be used, so it starts again", folder.string()));
      return std::nullopt;
    }
  }

  void save(Slot& slot, const fs::path& folder, std::size_t first, std::size_t count) {
    fs::create_directory(folder);
    slot.stores.try_emplace(folder, folder)
        .first->second.save(checkpoint_info(slot.options, set_, choice_, timings(slot)), trainer_.shape(),
                            tracks(slot).subspan(first, count),
                            finite_states(trainer_, slot.first_member + first, set_.schema));
  }

  // Writes the trial's checkpoint or, if it has ended, all its files.
  void store(Slot& slot) {
    try {
      require_not_diverged(tracks(slot), set_.schema);
      save(slot, slot.folder(), 0, ensemble_);
      if (has_ended(slot)) {
        conclude(slot, finish(slot));
      } else if (fold_members() > 0) {
        save(slot, slot.folder() / kFoldsFolder, ensemble_, fold_members());
      }
    } catch (const DivergedError& error) {
      std::vector<EpochRecord> history;
      extend_history(history, tracks(slot).first(ensemble_), set_.schema);
      MetricsFile(slot.folder()).update(history);  // They show how it came about.
      conclude(slot, {.status = TrialStatus::kDiverged, .message = error.what()});
    }
  }

  void conclude(Slot& slot, const TrialResult& result) {
    write_trial_result(slot.folder(), sweep_.manifest, slot.claimed.trial, result);
    remove_folds(slot.folder());
    slot.open = false;
    listener_.concluded(slot.claimed.trial, result);
  }

  TrialResult cross_validate(const Slot& slot) {
    TrialResult result = {TrialStatus::kFinished};
    Scorer pooled(set_.data.outputs);
    std::size_t first = slot.first_member;
    for (const Fold& fold : sweep_.folds) {
      const Model model = collect_outcome(trainer_, first += ensemble_, ensemble_, set_.schema).model;
      const Evaluation held_out = *evaluate(model, set_, bench_.data(), *fold.chosen);
      add_predictions(pooled, set_, *fold.chosen, held_out.predicted);
      result.fold_r2.push_back(held_out.scores.overall.r2);
    }
    result.val = pooled.scores().overall;
    return result;
  }

  TrialResult finish(const Slot& slot) {
    const Stopwatch scoring;
    Outcome outcome = make_outcome(trainer_, slot.first_member, ensemble_, set_, bench_.data());
    TrialResult result =
        sweep_.folds.empty() ? TrialResult{TrialStatus::kFinished, outcome.val->scores.overall} : cross_validate(slot);
    if (!std::isfinite(result.val.mse) || std::isinf(result.val.r2)) {
      throw DivergedError("training diverged: the predictions for the validation rows are not finite numbers");
    }
    outcome.test = evaluate(outcome.model, set_, bench_.data(), *set_.test);
    Timings seconds = timings(slot);
    seconds.eval += scoring.seconds();
    MetricsFile metrics(slot.folder());
    write_results(slot.folder(), {slot.options, set_, bench_.device(), choice_, outcome, seconds}, metrics);
    write_light_extras(slot, outcome, result);
    return result;
  }

  // Those that need no drawing. As in a single run, none is worth the model.
  void write_light_extras(const Slot& slot, const Outcome& outcome, const TrialResult& result) const {
    try {
      TensorBoardWriter log(slot.folder());
      log.add_epochs(outcome.history);
      MetricList metrics = {{"hparam/val_mse", result.val.mse}};
      if (!std::isnan(result.val.r2)) metrics.emplace_back("hparam/val_r2", result.val.r2);
      log.add_hyperparameters(report::read_summary(slot.folder()).options, metrics);
      // Its warning is about the data's scale, and so the same for every trial: best/ gives it once.
      if (ensemble_ == 1)
        std::ignore = export_model(outcome.model, slot.folder() / pt_file_name(slot.options.settings));
      if (!log.failure().empty()) throw Error(log.failure());
    } catch (const Error& error) {
      listener_.warning(
          fmt::format("{} lacks its log or .pt ({}); the model is safe", slot.folder().string(), error.what()));
    }
  }

  // Trials that run side by side share their seconds.
  [[nodiscard]] Timings timings(const Slot& slot) const {
    Timings seconds = slot.earlier;
    seconds.load += sweep_.load_seconds;
    seconds.setup += setup_seconds_;
    seconds.train += std::max(0.0, trainer_.seconds() - trainer_.validation_seconds());
    seconds.validation += trainer_.validation_seconds();
    seconds.total += sweep_.load_seconds + clock_.seconds();
    return seconds;
  }

  Stopwatch clock_;
  const SweepContext& sweep_;
  Workbench& bench_;
  const TrainingSet& set_;
  const EngineChoice& choice_;
  const TrialListener& listener_;
  std::size_t ensemble_;
  std::vector<Slot> slots_;
  Trainer trainer_;
  double setup_seconds_ = 0;
};

}  // namespace

void train_trials(const SweepContext& sweep, Workbench& bench, const std::vector<ClaimedTrial>& trials,
                  const TrialListener& listener) {
  TrialGroup(sweep, bench, trials, listener).run();
}

}  // namespace mlptrain
