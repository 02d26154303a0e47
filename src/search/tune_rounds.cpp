#include "search/tune_rounds.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "mlptrain/error.hpp"
#include "train/stopwatch.hpp"

namespace mlptrain {
namespace {

// Fewer validation rows than the first choose by luck, so a small table gets several folds. More than the second cost
// time and add little.
constexpr std::int64_t kEnoughValidationRows = 800, kMostValidationRows = 20'000, kMostFolds = 5;

std::vector<Fold> validation_folds(const std::vector<RowIndex>& rows, const SplitOptions& split) {
  const std::int64_t all = std::ssize(rows);
  if (all < 2) throw InputError("tune needs at least 2 training rows: one to learn from, and one to judge by");
  const std::int64_t each = std::clamp<std::int64_t>(std::llround(split.val_fraction * static_cast<double>(all)), 1,
                                                     std::min(all - 1, kMostValidationRows));
  // In time-ordered data, only the latest rows are a fair test.
  const std::int64_t count =
      split.kind == SplitKind::kTail ? 1 : std::min({ceil_div(kEnoughValidationRows, each), all / each, kMostFolds});
  std::vector<Fold> folds(count);
  for (std::int64_t i = 0; i < count; ++i) folds[i] = make_fold(rows, split, i * each, (i + 1) * each);
  return folds;
}

// The root of the squared error times the absolute error, over the target's variance. On real tables a few outliers
// make up much of the squared error, and a choice by that alone would go to the network that was luckiest with them.
double steady_error(const Scores& scores) {
  double sum = 0;
  for (const Score& target : scores.per_target) {
    if (target.rmse != 0) sum += selection_error(target) * target.mae / target.rmse;
  }
  return sum;
}

// Long training with little regularisation makes networks that are worse alone but better together, so a single
// network would choose badly. The part of the error that comes from the seed falls as 1 / members; this carries on
// what the step from one network to two gained.
double ensemble_error(double of_one, double of_two, int members) {
  return members <= 2 || of_one == 0 ? of_two : of_two * std::pow(of_two / of_one, 1 - 2.0 / members);
}

// The best of many candidates owes about this share of its error to having been picked on these rows. The default
// recipe was not picked, so the others must beat it by more.
double luck(std::int64_t validation_rows) { return std::min(0.05, 1.5 / std::sqrt(validation_rows)); }

}  // namespace

Tournament::Tournament(Workbench& bench, const SplitOptions& split, std::int64_t most_epochs, int ensemble, int lanes)
    : bench_(bench),
      folds_(validation_folds(*bench.set().train, split)),
      most_epochs_(most_epochs),
      ensemble_(ensemble),
      twins_(std::min(ensemble, 2)),
      pace_{lanes} {}

SearchSize Tournament::size(const Candidate& usual) const {
  return {static_cast<int>(networks()), usual.row_work, static_cast<double>(folds_.front().others->size()),
          static_cast<double>(most_epochs_)};
}

std::int64_t Tournament::validation_rows() const { return std::ssize(folds_) * std::ssize(*folds_.front().chosen); }

std::vector<Attempt> Tournament::play(int round, std::span<const Candidate> candidates, double work,
                                      const MayGoOn& may_go_on) {
  const std::ptrdiff_t earlier = std::ssize(attempts_);
  std::vector<Hidden> shapes;
  for (const Candidate& candidate : candidates) shapes.push_back(candidate.hidden);
  const auto most_candidates = [&](const Hidden& hidden) {
    return bench_.lanes(hidden) / static_cast<int>(networks());
  };
  for (const std::vector<std::size_t>& indices : group_by_shape(shapes, most_candidates)) {
    std::vector<Candidate> group;
    group.reserve(indices.size());
    for (const std::size_t index : indices) group.push_back(candidates[index]);
    if (!may_go_on(pace_.seconds(static_cast<int>(group.size() * networks()), work))) break;
    train_group(round, group, work, may_go_on);
  }
  // By number where errors tie, so that the order does not depend on the groups.
  std::ranges::sort(attempts_.begin() + earlier, attempts_.end(), {},
                    [](const Attempt& each) { return std::pair(each.error, each.candidate.number); });
  return {attempts_.begin() + earlier, attempts_.end()};
}

double Tournament::warm_up(const Candidate& candidate, double work, const MayGoOn& may_go_on) {
  const std::size_t earlier = attempts_.size();
  paced_seconds_ = 0;  // A shorter one had more of the costs of starting.
  const double seconds =
      train_group(0, std::vector(std::max<std::size_t>(1, pace_.lanes / networks()), candidate), work, may_go_on);
  if (attempts_.size() > earlier)
    attempts_.erase(attempts_.begin() + static_cast<std::ptrdiff_t>(earlier) + 1,
                    attempts_.end());  // They are all alike.
  return seconds;
}

std::vector<Member> Tournament::members_for(std::span<const Candidate> group, double work) const {
  std::vector<Member> members;
  for (const Candidate& candidate : group) {
    for (const Fold& fold : folds_) {
      Member member = member_for(candidate, fold.others, work, most_epochs_);
      for (int twin = 0; twin < twins_; ++twin, ++member.settings.seed) members.push_back(member);
    }
  }
  return members;
}

double Tournament::train_group(int round, std::span<const Candidate> group, double work, const MayGoOn& may_go_on) {
  const Stopwatch clock;
  const std::vector<Member> members = members_for(group, work);
  Trainer trainer = bench_.make_trainer(group.front().hidden, members);
  trainer.run([&] { return may_go_on(0) ? Next::kGoOn : Next::kPause; });
  if (!trainer.done()) return trainer.seconds();

  double total_work = 0;
  for (std::size_t i = 0; i < group.size(); ++i) {
    const Member& first = members[i * networks()];
    judge({round, group[i], first, std::nullopt}, trainer, i * networks());
    total_work += work_of(group[i], first) * static_cast<double>(networks());
  }

  // Idle lanes would make the device look slow. The past fades, for a shared machine's speed changes.
  if (paced_seconds_ == 0 || 2 * std::ssize(members) > pace_.lanes) {
    constexpr double kMemory = 0.8;
    paced_seconds_ = kMemory * paced_seconds_ + trainer.seconds();
    const double weight = trainer.seconds() / paced_seconds_;
    const double overhead = (clock.seconds() - trainer.seconds()) / static_cast<double>(members.size());
    pace_.seconds_per_work = std::lerp(pace_.seconds_per_work, trainer.seconds() * pace_.lanes / total_work, weight);
    pace_.seconds_per_member = std::lerp(pace_.seconds_per_member, overhead, weight);
  }
  return trainer.seconds();
}

void Tournament::judge(Attempt attempt, Trainer& trainer, std::size_t first) {
  const TrainingSet& set = bench_.set();
  try {
    Scorer alone(set.data.outputs), together(set.data.outputs);
    Outcome outcome;
    for (std::size_t i = folds_.size(); i-- > 0;) {  // The first fold's outcome is the one left.
      const std::vector<RowIndex>& rows = *folds_[i].chosen;
      outcome = collect_outcome(trainer, first + i * twins_, twins_, set.schema);
      std::vector<double> mean(rows.size() * set.data.outputs);
      for (const std::vector<float>& weights : outcome.model.members) {
        const std::vector<double> own = predict({trainer.shape(), set.schema, {weights}}, bench_.data(), rows);
        add_predictions(alone, set, rows, own);
        for (std::size_t at = 0; at < own.size(); ++at) mean[at] += own[at] / twins_;
      }
      add_predictions(together, set, rows, mean);
    }
    const double error = ensemble_error(steady_error(alone.scores()), steady_error(together.scores()), ensemble_);
    if (!std::isfinite(error)) throw DivergedError("its predictions are not finite numbers");
    attempt.val = together.scores().overall;
    attempt.error = attempt.candidate.number == kDefaultRecipe ? error : error * (1 + luck(validation_rows()));
    const auto order = [](const Attempt& each) { return std::tuple(each.error, each.round, each.candidate.number); };
    if (!leader_ || order(attempt) < order(leader_->attempt)) leader_ = {attempt, std::move(outcome)};
  } catch (const DivergedError& error) {
    last_divergence_ = error.what();
  }
  attempts_.push_back(std::move(attempt));
}

std::string Tournament::log_text() const {
  std::string text = "round,trial,hidden,epochs,rows,bs,lr,dropout,weight_decay,val_r2,val_rmse,val_mae,error,status\n";
  for (const Attempt& attempt : attempts_) {
    const Hyperparameters& settings = attempt.member.settings;
    const Score val = attempt.val.value_or(Score{NAN, NAN, NAN, NAN});
    text += fmt::format("{},{},{},{},{},{},{},{},{},{},{},{},{},{}\n", attempt.round, attempt.candidate.number,
                        hidden_text(attempt.candidate.hidden), settings.epochs, attempt.member.train_rows->size(),
                        settings.batch_size, settings.learning_rate, settings.dropout, settings.weight_decay,
                        score_cell(val.r2), score_cell(val.rmse), score_cell(val.mae),
                        score_cell(attempt.val ? attempt.error : NAN), attempt.val ? "finished" : "diverged");
  }
  return text;
}

}  // namespace mlptrain
