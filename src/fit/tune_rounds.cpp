#include "fit/tune_rounds.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <tuple>
#include <utility>

#include "fit/timings.hpp"
#include "mlptrain/error.hpp"

namespace mlptrain {
namespace {

// With too few validation rows the choice is left to chance, so a small table gets several folds. Very many rows cost
// time and add little.
constexpr std::int64_t kEnoughValidationRows = 800, kMostValidationRows = 20'000, kMostFolds = 5;

constexpr std::int64_t kEnoughValidationGroups = 20;  // A group's rows err together, so it counts almost as one.

// Long training with little regularisation makes networks that are worse alone but better together, so a single
// network would choose badly. The part of the error that comes from the seed falls as 1 / members, so this
// extrapolates the gain from one network to two.
double ensemble_error(double of_one, double of_two, int members) {
  return members <= 2 || of_one == 0 ? of_two : of_two * std::pow(of_two / of_one, 1 - 2.0 / members);
}

// The error of the best of many candidates is too low by about this share, because it was picked on these rows. The
// default recipe was not picked, so the others must beat it by this much.
double selection_bias(std::int64_t validation_rows) { return std::min(0.05, 1.5 / std::sqrt(validation_rows)); }

}  // namespace

double robust_error(const Scores& scores) {
  double sum = 0;
  for (const Score& target : scores.per_target) {
    if (target.rmse != 0) sum += selection_error(target) * target.mae / target.rmse;
  }
  return sum;
}

std::vector<Fold> validation_folds(const TrainingSet& set, SplitOptions split) {
  if (!set.val->empty()) return {{set.val, set.train}};
  // In time-ordered data, only the latest rows are a fair test.
  const bool latest_only = split.kind == SplitKind::kTail, grouped = !set.keys.groups.empty();
  // With history a row holds much of its neighbours, so folds are blocks of time.
  const bool blocks = !grouped && !latest_only && set.schema.has_history();
  if (blocks) split.kind = SplitKind::kTail;
  const FoldCutter cutter(*set.train, set.keys, split);
  const std::int64_t all = cutter.units();
  if (all < 2) {
    throw InputError(fmt::format("tune needs at least 2 training {}: one to learn from, and one to judge by",
                                 grouped ? "groups" : "rows"));
  }
  std::int64_t each = std::clamp<std::int64_t>(std::llround(split.val_fraction * static_cast<double>(all)), 1, all - 1);
  if (grouped && latest_only) return {cutter.leading(split.val_fraction)};
  if (grouped || blocks) {
    std::vector<Fold> folds = cutter.folds(
        static_cast<int>(std::clamp<double>(std::round(1 / split.val_fraction), 2, std::min<double>(all, 100))));
    folds.resize(
        std::min({std::ssize(folds), kMostFolds, blocks ? kMostFolds : ceil_div(kEnoughValidationGroups, each)}));
    return folds;
  }
  each = std::min(each, kMostValidationRows);
  std::vector<Fold> folds(latest_only ? 1 : std::min({ceil_div(kEnoughValidationRows, each), all / each, kMostFolds}));
  for (std::int64_t i = 0; i < std::ssize(folds); ++i) folds[i] = cutter.cut(i * each, (i + 1) * each);
  return folds;
}

CandidateSearch::CandidateSearch(TrainingDevice& device, const SplitOptions& split, std::int64_t max_epochs,
                                 int ensemble, int concurrent)
    : device_(device),
      folds_(validation_folds(device.set(), split)),
      max_epochs_(max_epochs),
      ensemble_(ensemble),
      // Folds of groups or of time are large, and tell more than a second seed would.
      seeds_(folds_.size() > 2 && (!device.set().keys.groups.empty() || device.set().schema.has_history())
                 ? 1
                 : std::min(ensemble, 2)),
      throughput_{concurrent} {}

SearchSize CandidateSearch::size(const Candidate& usual) const {
  return {static_cast<int>(networks()), usual.row_work, static_cast<double>(folds_.front().others->size()),
          static_cast<double>(max_epochs_)};
}

std::int64_t CandidateSearch::validation_rows() const {
  std::int64_t rows = 0;
  for (const Fold& fold : folds_) rows += std::ssize(*fold.chosen);
  return rows;
}

std::vector<Attempt> CandidateSearch::run_round(int round, std::span<const Candidate> candidates, double work,
                                                const MayGoOn& may_go_on) {
  const std::ptrdiff_t earlier = std::ssize(attempts_);
  std::vector<Hidden> shapes;
  for (const Candidate& candidate : candidates) shapes.push_back(candidate.hidden);
  const auto most_candidates = [&](const Hidden& hidden) {
    return device_.concurrent(hidden) / static_cast<int>(networks());
  };
  for (const std::vector<std::size_t>& indices : group_by_shape(shapes, most_candidates)) {
    std::vector<Candidate> group;
    group.reserve(indices.size());
    for (const std::size_t index : indices) group.push_back(candidates[index]);
    if (!may_go_on(throughput_.seconds(static_cast<int>(group.size() * networks()), work))) break;
    train_group(round, group, work, may_go_on);
  }
  // By number where errors tie, so that the order does not depend on the groups.
  std::ranges::sort(attempts_.begin() + earlier, attempts_.end(), {},
                    [](const Attempt& each) { return std::pair(each.error, each.candidate.number); });
  return {attempts_.begin() + earlier, attempts_.end()};
}

double CandidateSearch::warm_up(const Candidate& candidate, double work, const MayGoOn& may_go_on) {
  const std::size_t earlier = attempts_.size();
  measured_seconds_ = 0;  // Earlier, shorter runs were dominated by the cost of starting.
  const double seconds = train_group(
      0, std::vector(std::max<std::size_t>(1, throughput_.concurrent / networks()), candidate), work, may_go_on);
  attempts_.resize(std::min(attempts_.size(), earlier + 1));  // They are all alike.
  return seconds;
}

std::vector<Member> CandidateSearch::members_for(std::span<const Candidate> group, double work) const {
  std::vector<Member> members;
  for (const Candidate& candidate : group) {
    for (const Fold& fold : folds_) {
      Member member = member_for(candidate, fold.others, work, max_epochs_);
      for (int seed = 0; seed < seeds_; ++seed, ++member.settings.seed) members.push_back(member);
    }
  }
  return members;
}

double CandidateSearch::train_group(int round, std::span<const Candidate> group, double work,
                                    const MayGoOn& may_go_on) {
  const Stopwatch clock;
  const std::vector<Member> members = members_for(group, work);
  Trainer trainer = device_.make_trainer(group.front().hidden, members);
  trainer.run([&] { return may_go_on(0) ? Next::kGoOn : Next::kPause; });
  if (!trainer.done()) return trainer.seconds();

  double total_work = 0;
  for (std::size_t i = 0; i < group.size(); ++i) {
    const Member& first = members[i * networks()];
    score_attempt({round, group[i], first, std::nullopt}, trainer, i * networks());
    total_work += work_of(group[i], first) * static_cast<double>(networks());
  }

  // A half-empty wave would make the device look slow. Older timings count less, as a shared machine's speed changes.
  if (measured_seconds_ == 0 || 2 * std::ssize(members) > throughput_.concurrent) {
    constexpr double kMemory = 0.8;
    measured_seconds_ = kMemory * measured_seconds_ + trainer.seconds();
    const double weight = trainer.seconds() / measured_seconds_;
    const double overhead = (clock.seconds() - trainer.seconds()) / static_cast<double>(members.size());
    throughput_.seconds_per_work =
        std::lerp(throughput_.seconds_per_work, trainer.seconds() * throughput_.concurrent / total_work, weight);
    throughput_.seconds_per_member = std::lerp(throughput_.seconds_per_member, overhead, weight);
  }
  return trainer.seconds();
}

void CandidateSearch::score_attempt(Attempt attempt, Trainer& trainer, std::size_t first) {
  const TrainingSet& set = device_.set();
  const std::size_t targets = set.data.outputs;
  try {
    Scorer alone(set.data.outputs), together(set.data.outputs);
    FitResult result;
    for (std::size_t i = folds_.size(); i-- > 0;) {  // The first fold's result is the one left.
      const std::vector<RowIndex>& rows = *folds_[i].chosen;
      result = collect_result(trainer, first + i * seeds_, seeds_, set.schema);
      std::vector<double> mean(rows.size() * targets);
      for (const std::vector<float>& weights : result.model.members) {
        const Evaluation own = *evaluate({trainer.shape(), set.schema, {weights}}, device_, rows, &alone);
        for (std::size_t at = 0; at < mean.size(); ++at) mean[at] += own.predicted[at] / seeds_;
      }
      for (std::size_t at = 0; at < rows.size(); ++at) {
        together.add({&set.actual[rows[at] * targets], targets}, {&mean[at * targets], targets});
      }
    }
    const double error = ensemble_error(robust_error(alone.scores()), robust_error(together.scores()), ensemble_);
    if (!std::isfinite(error)) throw DivergedError("its predictions are not finite numbers");
    attempt.val = together.scores().overall;
    attempt.error =
        attempt.candidate.number == kDefaultRecipe ? error : error * (1 + selection_bias(validation_rows()));
    const auto order = [](const Attempt& each) { return std::tuple(each.error, each.round, each.candidate.number); };
    if (!best_ || order(attempt) < order(best_->attempt)) {
      extend_history(result.history, trainer.records().subspan(first, seeds_), set.schema);
      best_ = {attempt, std::move(result)};
    }
  } catch (const DivergedError& error) {
    last_divergence_ = error.what();
  }
  attempts_.push_back(std::move(attempt));
}

}  // namespace mlptrain
