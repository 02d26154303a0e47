#include "fit/tune_pool.hpp"

#include <algorithm>
#include <cmath>
#include <tuple>
#include <utility>

#include "fit/tune_weights.hpp"

namespace mlptrain {
namespace {

constexpr std::int64_t kMostJudgedRows = 20'000, kLeastJudgedRows = 200, kMostJudgedValues = 200'000;
constexpr std::size_t kMostEntries = 24;

}  // namespace

double robust_error(const Scores& scores) {
  double sum = 0;
  for (const Score& target : scores.per_target) {
    if (target.rmse != 0) sum += selection_error(target) * target.mae / target.rmse;
  }
  return sum;
}

CandidatePool::CandidatePool(TrainingDevice& device, std::vector<Holdout> holdouts, std::uint64_t seed,
                             int most_members)
    : device_(device), holdouts_(std::move(holdouts)), seed_(seed), most_members_(most_members) {
  for (const Holdout& holdout : holdouts_) {
    folds_.push_back(!folds_.empty() && holdout == holdouts_.front() ? folds_.front()
                                                                     : holdout_rows(device.set(), holdout));
  }
  const std::int64_t most =
      std::clamp(kMostJudgedValues / device.set().data.outputs, kLeastJudgedRows, kMostJudgedRows);
  for (const Fold& fold : std::span(folds_).first(distinct_folds())) {
    judged_rows_.push_back(sample_rows(fold.chosen, most / static_cast<std::int64_t>(distinct_folds()), 0));
  }
}

std::int64_t CandidatePool::validation_rows() const {
  std::int64_t rows = 0;
  for (const RowList& list : judged_rows_) rows += std::ssize(*list);
  return rows;
}

std::vector<Member> CandidatePool::members_for(std::span<const Candidate> candidates, Purpose purpose) const {
  std::vector<Member> members;
  for (const Candidate& candidate : candidates) {
    for (std::size_t i = 0; i < folds_.size(); ++i) {
      members.push_back(member_for(candidate, folds_[i].others, seed_ + candidate.number * folds_.size() + i, purpose));
      members.back().val_rows = device_.set().val;
      members.back().held_out = folds_[i].chosen;
    }
  }
  return members;
}

std::vector<float> CandidatePool::errors_of(std::span<const TrainedNetwork> networks) const {
  const TrainingSet& set = device_.set();
  const std::size_t targets = set.data.outputs, each = networks.size() / judged_rows_.size();
  std::vector<float> errors;
  for (std::size_t fold = 0; fold < judged_rows_.size(); ++fold) {
    Model model = {set.schema, {}};
    for (const TrainedNetwork& network : networks.subspan(fold * each, each))
      model.members.push_back(network.network());
    const std::vector<RowIndex>& rows = *judged_rows_[fold];
    const std::vector<double> predicted = predict(model, device_.data(), rows).values;
    for (std::size_t i = 0; i < predicted.size(); ++i) {
      const double error = predicted[i] - set.actual[rows[i / targets] * targets + i % targets];
      errors.push_back(static_cast<float>(error / spread_of(set.schema.targets[i % targets])));
    }
  }
  return errors;
}

Scores CandidatePool::score_errors(std::span<const float> errors) const {
  const TrainingSet& set = device_.set();
  std::vector<double> actual, predicted;
  for (const RowList& rows : judged_rows_) {
    for (const RowIndex row : *rows) {
      for (std::size_t t = 0; t < set.schema.targets.size(); ++t) {
        actual.push_back(set.actual[static_cast<std::size_t>(row) * set.data.outputs + t]);
        predicted.push_back(actual.back() + errors[predicted.size()] * spread_of(set.schema.targets[t]));
      }
    }
  }
  return score(actual, predicted, set.data.outputs);
}

void CandidatePool::add(int round, std::span<const Candidate> candidates,
                        std::vector<std::optional<TrainedNetwork>> networks) {
  for (std::size_t i = 0; i < candidates.size(); ++i) {
    const auto own = std::span(networks).subspan(i * folds_.size(), folds_.size());
    if (!std::ranges::all_of(own, [](const auto& network) { return network.has_value(); })) continue;
    Entry entry = {attempts_.size(), {}, {}};
    Attempt& attempt = attempts_.emplace_back(Attempt{round, candidates[i], own.front()->record.member, std::nullopt});
    for (std::optional<TrainedNetwork>& network : own) entry.networks.push_back(std::move(*network));
    const auto diverged =
        std::ranges::find_if(entry.networks, [](const auto& each) { return !each.divergence.empty(); });
    if (diverged != entry.networks.end()) {
      last_divergence_ = diverged->divergence;
      continue;
    }
    entry.errors = errors_of(entry.networks);
    const Scores scores = score_errors(entry.errors);
    if (!std::isfinite(robust_error(scores))) {
      last_divergence_ = "its predictions are not finite numbers";
      continue;
    }
    attempt.val = scores.overall;
    attempt.error = robust_error(scores);
    entries_.push_back(std::move(entry));
  }
  if (!entries_.empty()) choose();
}

void CandidatePool::choose() {
  std::vector<std::span<const float>> errors;
  errors.reserve(entries_.size());
  for (const Entry& entry : entries_) errors.emplace_back(entry.errors);
  const Mixture mixture = choose_mixture(errors, most_members_);
  mixture_error_ = mixture.error;
  double total = 0;
  for (std::size_t i = 0; i < entries_.size(); ++i) total += entries_[i].weight = mixture.weights[i];
  for (const Entry& entry : entries_) attempts_[entry.attempt].weight = entry.weight / total;
  std::ranges::sort(entries_, {}, [&](const Entry& entry) {
    return std::tuple(-entry.weight, attempts_[entry.attempt].error, entry.attempt);
  });
  entries_.resize(std::min(entries_.size(), kMostEntries));
}

std::span<const CandidatePool::Entry> CandidatePool::chosen() const {
  return {entries_.begin(), std::ranges::find(entries_, 0, &Entry::weight)};
}

Score CandidatePool::mixture_score() const {
  std::vector<float> errors(entries_.front().errors.size());
  for (const Entry& entry : chosen()) {
    const auto weight = static_cast<float>(attempts_[entry.attempt].weight);
    for (std::size_t i = 0; i < errors.size(); ++i) errors[i] += weight * entry.errors[i];
  }
  return score_errors(errors).overall;
}

}  // namespace mlptrain
