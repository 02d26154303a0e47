#include "search/tune_rounds.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <limits>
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

}  // namespace

double Attempt::error() const { return val ? selection_error(*val) : std::numeric_limits<double>::infinity(); }

Tournament::Tournament(Workbench& bench, const SplitOptions& split, std::int64_t most_epochs, int lanes)
    : bench_(bench), folds_(validation_folds(*bench.set().train, split)), most_epochs_(most_epochs), pace_{lanes} {}

SearchSize Tournament::size(const Candidate& usual) const {
  return {static_cast<int>(folds_.size()), usual.row_work, static_cast<double>(folds_.front().others->size()),
          static_cast<double>(most_epochs_)};
}

std::int64_t Tournament::validation_rows() const { return std::ssize(folds_) * std::ssize(*folds_.front().chosen); }

std::vector<Attempt> Tournament::play(int round, std::span<const Candidate> candidates, double work,
                                      const MayGoOn& may_go_on) {
  const std::ptrdiff_t earlier = std::ssize(attempts_);
  std::vector<Hidden> shapes;
  for (const Candidate& candidate : candidates) shapes.push_back(candidate.hidden);
  const auto most_candidates = [&](const Hidden& hidden) { return bench_.lanes(hidden) / std::ssize(folds_); };
  for (const std::vector<std::size_t>& indices : group_by_shape(shapes, most_candidates)) {
    std::vector<Candidate> group;
    group.reserve(indices.size());
    for (const std::size_t index : indices) group.push_back(candidates[index]);
    if (!may_go_on(pace_.seconds(static_cast<int>(group.size() * folds_.size()), work))) break;
    train_group(round, group, work, may_go_on);
  }
  // By number where errors tie, so that the order does not depend on the groups.
  std::ranges::sort(attempts_.begin() + earlier, attempts_.end(), {},
                    [](const Attempt& each) { return std::pair(each.error(), each.candidate.number); });
  return {attempts_.begin() + earlier, attempts_.end()};
}

double Tournament::warm_up(const Candidate& candidate, double work, const MayGoOn& may_go_on) {
  const std::size_t earlier = attempts_.size();
  paced_seconds_ = 0;  // A shorter one had more of the costs of starting.
  const double seconds =
      train_group(0, std::vector(std::max<std::size_t>(1, pace_.lanes / folds_.size()), candidate), work, may_go_on);
  if (attempts_.size() > earlier)
    attempts_.erase(attempts_.begin() + static_cast<std::ptrdiff_t>(earlier) + 1,
                    attempts_.end());  // They are all alike.
  return seconds;
}

std::vector<Member> Tournament::members_for(std::span<const Candidate> group, double work) const {
  std::vector<Member> members;
  for (const Candidate& candidate : group) {
    for (const Fold& fold : folds_) members.push_back(member_for(candidate, fold.others, work, most_epochs_));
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
    const Member& first = members[i * folds_.size()];
    judge({round, group[i], first, std::nullopt}, trainer, i * folds_.size());
    total_work += work_of(group[i], first) * static_cast<double>(folds_.size());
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
    Scorer pooled(set.data.outputs);
    Outcome outcome;
    for (std::size_t i = folds_.size(); i-- > 0;) {  // The first fold's outcome is the one left.
      outcome = collect_outcome(trainer, first + i, 1, set.schema);
      add_predictions(pooled, set, *folds_[i].chosen, predict(outcome.model, bench_.data(), *folds_[i].chosen));
    }
    const Score score = pooled.scores().overall;
    if (!std::isfinite(selection_error(score))) throw DivergedError("its predictions are not finite numbers");
    attempt.val = score;
    const auto order = [](const Attempt& each) { return std::tuple(each.error(), each.round, each.candidate.number); };
    if (!leader_ || order(attempt) < order(leader_->attempt)) leader_ = {attempt, std::move(outcome)};
  } catch (const DivergedError& error) {
    last_divergence_ = error.what();
  }
  attempts_.push_back(std::move(attempt));
}

std::string Tournament::log_text() const {
  std::string text = "round,trial,hidden,epochs,rows,bs,lr,dropout,weight_decay,val_r2,val_rmse,status\n";
  for (const auto& [round, candidate, member, val] : attempts_) {
    const Hyperparameters& settings = member.settings;
    text += fmt::format("{},{},{},{},{},{},{},{},{},{},{},{}\n", round, candidate.number, hidden_text(candidate.hidden),
                        settings.epochs, member.train_rows->size(), settings.batch_size, settings.learning_rate,
                        settings.dropout, settings.weight_decay,
                        val && !std::isnan(val->r2) ? fmt::format("{}", val->r2) : "",
                        val ? fmt::format("{}", val->rmse) : "", val ? "finished" : "diverged");
  }
  return text;
}

}  // namespace mlptrain
