#include "fit/tune_proposals.hpp"

#include <algorithm>
#include <cmath>

#include "table/number.hpp"

namespace mlptrain {
namespace {

constexpr double kLengthFactor = 2.5, kRateFactor = 1.8, kDecayFactor = 3;
constexpr double kLeastRate = 0.001, kMostRate = 0.03, kLeastDecay = 0.003, kMostDecay = 3;
constexpr std::array kDropouts = {0.0, 0.02, 0.05, 0.1, 0.2, 0.35};

// Gains are falls in the logarithm of the error.
constexpr double kLargestGain = 0.3;
constexpr double kGainOfWeight = 0.2;  // A network that is worse alone may still be better in company.
constexpr double kCuriosity = 0.04;    // For a change that has seldom been tried.
constexpr double kCostOfRepeating = 0.06;

}  // namespace

std::array<double, Proposer::kChanges> Proposer::expected_gains(std::span<const Attempt> attempts) const {
  std::array<double, kChanges> sums = {0.08, 0.03, 0.02, 0.01, 0.01, 0, 0};  // What is believed beforehand.
  std::array<double, kChanges> counts{};
  const auto attempt = [&](int number) {
    return std::ranges::find(attempts, number, [](const Attempt& each) { return each.candidate.number; });
  };
  for (const auto& [number, origin] : origins_) {
    ++counts[origin.change];
    const auto child = attempt(number);
    if (child == attempts.end()) continue;
    const double gain = std::log(attempt(origin.parent)->error / child->error);
    sums[origin.change] +=
        (std::isnan(gain) ? 0 : std::clamp(gain, -kLargestGain, kLargestGain)) + kGainOfWeight * child->weight;
  }
  for (int i = 0; i < kChanges; ++i) sums[i] = sums[i] / (1 + counts[i]) + kCuriosity / std::sqrt(1 + counts[i]);
  return sums;
}

bool Proposer::applies(Change change, const Candidate& parent) const {
  const Hyperparameters& settings = parent.settings;
  switch (change) {
    case kLonger:
      return 1.2 * parent.epochs <= most_epochs_;
    case kShorter:
      return parent.epochs >= 2 * kLengthFactor;
    case kMoreRegular:
      return settings.dropout < kDropouts.back() || settings.weight_decay < kMostDecay;
    case kLessRegular:
      return settings.dropout > 0 || settings.weight_decay > kLeastDecay;
    case kLowerRate:
      return settings.learning_rate > kLeastRate;
    case kHigherRate:
      return settings.learning_rate < kMostRate;
    default:
      return true;
  }
}

Candidate Proposer::changed(Candidate candidate, Change change) {
  Hyperparameters& settings = candidate.settings;
  if (change == kLonger) candidate.epochs = std::min(candidate.epochs * kLengthFactor, most_epochs_);
  if (change == kShorter) candidate.epochs /= kLengthFactor;
  if (change == kLowerRate) settings.learning_rate /= kRateFactor;
  if (change == kHigherRate) settings.learning_rate *= kRateFactor;
  if (change == kMoreRegular) {
    settings.dropout = *std::upper_bound(kDropouts.begin(), kDropouts.end() - 1, settings.dropout * 1.5);
    settings.weight_decay = std::min(settings.weight_decay * kDecayFactor, kMostDecay);
  }
  if (change == kLessRegular) {
    settings.dropout = *(std::lower_bound(kDropouts.begin() + 1, kDropouts.end(), settings.dropout / 1.5) - 1);
    settings.weight_decay = std::max(settings.weight_decay / kDecayFactor, kLeastDecay);
  }
  if (change == kOtherRecipe) {
    const Candidate& other = portfolio_[portfolio_.size() - 1 - borrowed_recipes_++ % portfolio_.size()];
    candidate.architecture = other.architecture;
    settings.batch_size = other.settings.batch_size;
  }
  settings.learning_rate = rounded(settings.learning_rate, 2);
  settings.weight_decay = rounded(settings.weight_decay, 2);
  return candidate;
}

std::vector<Candidate> Proposer::propose(std::span<const Attempt> attempts, int count, int first_number) {
  std::vector<Candidate> candidates;
  for (int number = first_number; number < first_number + count; ++number) {
    const std::array<double, kChanges> gains = expected_gains(attempts);
    const Attempt* parent = nullptr;
    Change change = kOtherRecipe;
    double highest = -HUGE_VAL;
    for (const Attempt& attempt : attempts) {
      if (attempt.weight == 0) continue;
      std::array<double, kChanges> tried{};
      double children = 0;
      for (const auto& [child, origin] : origins_) {
        tried[origin.change] += origin.parent == attempt.candidate.number ? 1 : 0;
        children += origin.parent == attempt.candidate.number ? 1 : 0;
      }
      for (int i = 0; i < kChanges; ++i) {
        const double promise = gains[i] + kGainOfWeight * attempt.weight / (1 + children) - kCostOfRepeating * tried[i];
        if (promise <= highest || !applies(static_cast<Change>(i), attempt.candidate)) continue;
        highest = promise;
        parent = &attempt;
        change = static_cast<Change>(i);
      }
    }
    origins_[number] = {parent->candidate.number, change};
    candidates.emplace_back(changed(parent->candidate, change)).number = number;
  }
  return candidates;
}

}  // namespace mlptrain
