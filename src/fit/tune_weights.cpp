#include "fit/tune_weights.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace mlptrain {
namespace {

constexpr int kPicks = 32;

// On real tables a few rows make up much of the squared error, and the choice would go to whoever was lucky with them.
// So errors count only linearly beyond this many times the best candidate's RMSE.
constexpr double kGrossError = 4;

double mean_loss(std::span<const float> sums, std::span<const float> added, int count, double gross) {
  const double scale = 1.0 / count;
  double loss = 0;
  for (std::size_t i = 0; i < sums.size(); ++i) {
    const double error = std::abs(sums[i] + added[i]) * scale, bounded = std::min(error, gross);
    loss += bounded * (2 * error - bounded);
  }
  return loss / static_cast<double>(sums.size());
}

}  // namespace

Mixture choose_mixture(std::span<const std::span<const float>> errors, int most_members) {
  std::vector<float> sums(errors.front().size());
  double least = HUGE_VAL;
  for (const std::span<const float> own : errors) least = std::min(least, mean_loss(sums, own, 1, HUGE_VAL));
  const double gross = kGrossError * std::sqrt(least);
  // The fewer the rows, the more of a lead is chance, and so the more an even mixture is preferred.
  const double caution = std::min(0.1, 2 / std::sqrt(sums.size()));

  Mixture mixture = {std::vector<int>(errors.size()), 0};
  std::vector<int>& weights = mixture.weights;
  for (int count = 1, members = 0, squares = 0; count <= kPicks; ++count) {
    std::size_t chosen = 0;
    double lowest = HUGE_VAL;
    for (std::size_t i = 0; i < errors.size(); ++i) {
      if (weights[i] == 0 && members == most_members) continue;
      const double loss = mean_loss(sums, errors[i], count, gross);
      const double penalised = loss * (1 + caution * (squares + 2 * weights[i] + 1) / (count * count));
      if (!(penalised < lowest)) continue;
      lowest = penalised;
      chosen = i;
      mixture.error = loss;
    }
    members += weights[chosen] == 0 ? 1 : 0;
    squares += 2 * weights[chosen]++ + 1;
    std::ranges::transform(sums, errors[chosen], sums.begin(), std::plus());
  }
  std::ranges::replace(weights, 1, 0);  // One pick is not worth the time of its networks in every prediction.
  return mixture;
}

std::vector<int> apportion(int total, std::span<const int> weights) {
  std::vector<int> counts(weights.size(), 1);
  for (auto given = std::ssize(weights); given < total; ++given) {
    std::size_t next = 0;
    for (std::size_t i = 1; i < counts.size(); ++i) {
      if (weights[i] * (2 * counts[next] + 1) > weights[next] * (2 * counts[i] + 1)) next = i;
    }
    ++counts[next];
  }
  return counts;
}

}  // namespace mlptrain
