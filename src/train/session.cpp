#include "train/session.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "core/tasks.hpp"
#include "mlptrain/error.hpp"
#include "report/extras.hpp"
#include "train/loading.hpp"
#include "train/run_folder.hpp"

namespace mlptrain {

std::map<std::string, std::string> fixed_settings(TrainOptions options) {
  constexpr std::array<std::string_view, 6> kFree = {"epochs", "checkpoint-every", "device",
                                                     "engine", "precision",        "threads"};
  std::map<std::string, std::string> settings;
  for (const Flag& flag : train_flags(options)) {
    if (flag.kind == ValueKind::kPath || std::ranges::count(kFree, flag.name) > 0) continue;
    settings[flag.name] = join_items(flag.get());
  }
  return settings;
}

StateSource finite_states(Trainer& trainer, std::size_t first, const Schema& schema) {
  return [&trainer, first, &schema](std::size_t member) {
    MemberState state = trainer.state(first + member);
    require_finite(state, trainer.tracks()[first + member], schema);
    return state;
  };
}

CheckpointInfo checkpoint_info(const TrainOptions& options, const TrainingSet& set, const EngineChoice& choice,
                               const Timings& seconds) {
  return {set.fingerprint, fixed_settings(options), std::string(name_of(choice.engine)),
          std::string(name_of(choice.precision)), seconds};
}

Session::Session(std::filesystem::path folder, TrainOptions options, const std::optional<Model>& initial, Device device,
                 Stopwatch clock)
    : folder_(std::move(folder)), options_(std::move(options)), device_(std::move(device)), clock_(clock) {
  const Stopwatch loading;
  set_ = load_while_starting({&device_, 1}, [&](int /*threads*/) {
    return load_training_set(options_.data, initial ? &initial->schema : nullptr);
  });
  seconds_.load = loading.seconds();

  const Shape shape = network_shape(set_, options_.hidden);
  const std::vector<Member> members = make_members(options_, set_);
  choice_ = choose_engine(options_.compute, device_, shape, set_.data, is_standardized(set_.schema));
  data_ = make_resident(device_, set_.data);
  trainer_.emplace(*data_, choice_, shape, members);
  for (std::size_t i = 0; initial && i < members.size(); ++i) {
    trainer_->start_from(i, initial->members[i % initial->members.size()]);
  }
  seconds_.setup = clock_.seconds() - seconds_.load;
}

void Session::restore(Checkpoint checkpoint, CheckpointStore store) {
  checkpoints_ = std::move(store);
  if (checkpoint.data_fingerprint != set_.fingerprint) {
    const DataOptions& data = options_.data;
    throw InputError(fmt::format(
        "the data has changed since this run began: {}{} holds other values. If the original is elsewhere, name it "
        "with --data; to go on with new data, train with --init",
        data.path == "-" ? "standard input" : data.path, data.test_path.empty() ? "" : " or " + data.test_path));
  }
  if (checkpoint.members.size() != trainer_->tracks().size()) {
    throw InputError(fmt::format("the checkpoint in {} belongs to another run", folder_.string()));
  }
  for (std::size_t i = 0; i < checkpoint.members.size(); ++i) trainer_->restore(i, std::move(checkpoint.members[i]));
  for (const auto& [name, phase] : kPhases) seconds_.*phase += checkpoint.seconds.*phase;
  restored_ = true;
}

void Session::announce(RunObserver& observer) const { observer.starting(device_, choice_, set_); }

RunResult Session::run(RunObserver& observer) {
  if (!restored_) save();  // From now on, changed data is noticed.
  baselines_ = start_task(device_.gpu && device_.threads > 1, [this] { return report::score_baselines(set_); });
  TensorBoardWriter log(folder_);
  extend_history(history_, trainer_->tracks(), set_.schema);
  log.add_epochs(history_);
  observer.progress(trainer_->tracks(), history_);

  while (!trainer_->done() && !observer.should_stop()) {
    train_until_checkpoint(observer, log);
    try {
      require_not_diverged(trainer_->tracks(), set_.schema);
      save();
    } catch (const DivergedError&) {
      metrics_.update(history_);  // They show how it came about.
      throw;
    }
    if (trainer_->done()) break;
    const Stopwatch writing;
    metrics_.update(history_);
    seconds_.checkpoint += writing.seconds();
  }
  RunResult result = {folder_, std::ssize(history_), std::nullopt};
  if (trainer_->done()) result.finished = finish(observer, log);
  return result;
}

void Session::train_until_checkpoint(RunObserver& observer, TensorBoardWriter& log) {
  const Stopwatch since_checkpoint;
  const double validated_before = trainer_->validation_seconds();
  trainer_->run([&] {
    const std::span<const Track> members = trainer_->tracks();
    const std::size_t logged = history_.size();
    extend_history(history_, members, set_.schema);
    log.add_epochs(std::span(history_).subspan(logged));
    observer.progress(members, history_);
    const bool diverged =
        std::ranges::any_of(members, [](const Track& member) { return member.cursor.status == Status::kDiverged; });
    const bool due = since_checkpoint.seconds() >= options_.checkpoint_seconds;
    return diverged || due || observer.should_stop() ? Next::kPause : Next::kGoOn;
  });
  const double validation = trainer_->validation_seconds() - validated_before;
  seconds_.validation += validation;
  seconds_.train += std::max(0.0, since_checkpoint.seconds() - validation);
}

void Session::save() {
  const Stopwatch saving;
  checkpoints_.save(checkpoint_info(options_, set_, choice_, timings()), trainer_->shape(), trainer_->tracks(),
                    finite_states(*trainer_, 0, set_.schema));
  seconds_.checkpoint += saving.seconds();
}

FinishedRun Session::finish(RunObserver& observer, TensorBoardWriter& log) {
  const Stopwatch scoring;
  FinishedRun run;
  Outcome& outcome = run.outcome;
  outcome = collect_outcome(*trainer_, 0, trainer_->tracks().size(), set_.schema);
  const Track first_member = trainer_->tracks().front();
  trainer_.reset();  // Scoring brings threads and buffers of its own.
  validate_outcome(outcome, first_member, set_, *data_);
  outcome.test = evaluate(outcome.model, set_, *data_, *set_.test);
  if (outcome.test && !std::isfinite(outcome.test->scores.overall.mae)) {
    observer.warning("some test rows lie so far outside the training rows that their predictions overflow");
  }
  seconds_.eval += scoring.seconds();
  run.seconds = timings();
  run.summary = write_results(folder_, {options_, set_, device_, choice_, outcome, run.seconds}, metrics_);

  Extras extras = write_extras(folder_, outcome.model, set_, pt_file_name(options_.settings), log, device_.threads,
                               std::move(baselines_));
  for (const std::string& warning : extras.warnings) observer.warning(warning);
  run.linear = std::move(extras.linear);
  return run;
}

Timings Session::timings() const {
  Timings now = seconds_;
  now.total += clock_.seconds();
  return now;
}

}  // namespace mlptrain
