#include "model/scores.hpp"

#include <algorithm>
#include <utility>

#include <cmath>

namespace mlptrain {

void Scorer::add(std::span<const double> actual, std::span<const double> predicted,
                 std::span<const double> half_widths) {
  for (std::size_t i = 0; i < actual.size();) {
    ++rows_;
    const bool has_bounds = !half_widths.empty() && !std::isnan(half_widths[i]);
    if (!half_widths.empty()) ++(has_bounds ? bounded_rows_ : unbounded_rows_);
    for (Sums& sums : sums_) {
      const double error = predicted[i] - actual[i];
      sums.squared_error += error * error;
      sums.absolute_error += std::abs(error);
      sums.error += error;
      sums.max_error = std::max(sums.max_error, std::abs(error));
      if (has_bounds) {
        sums.covered += std::abs(error) <= half_widths[i] ? 1 : 0;
        sums.width += 2 * half_widths[i];
      }
      if (rows_ == 1) sums.origin = actual[i];
      // Welford's update.
      const double value = actual[i++] - sums.origin;
      const double step = value - sums.mean;
      sums.mean += step / static_cast<double>(rows_);
      sums.squared_deviation += step * (value - sums.mean);
    }
  }
}

Scores Scorer::scores() const {
  Scores result = {{0, 0, 0, 0, 0, 0, 0, 0}, {}};
  const auto rows = static_cast<double>(rows_);
  const auto targets = static_cast<double>(sums_.size());
  for (const Sums& sums : sums_) {
    const double mse = sums.squared_error / rows;
    const double r2 = sums.squared_deviation > 0 ? 1 - sums.squared_error / sums.squared_deviation : NAN;
    const double intervals = bounded_rows_ > 0 ? static_cast<double>(bounded_rows_) : NAN;
    const Score one = {mse,
                       std::sqrt(mse),
                       sums.absolute_error / rows,
                       r2,
                       sums.error / rows,
                       sums.max_error,
                       sums.covered / intervals,
                       sums.width / intervals};
    result.per_target.push_back(one);
    result.overall.mse += one.mse / targets;
    result.overall.mae += one.mae / targets;
    result.overall.r2 += one.r2 / targets;
    result.overall.bias += one.bias / targets;
    result.overall.coverage += one.coverage / targets;
    result.overall.interval_width += one.interval_width / targets;
    result.overall.max_error = std::max(result.overall.max_error, one.max_error);
  }
  result.rows_without_bounds = unbounded_rows_;
  result.overall.rmse = std::sqrt(result.overall.mse);
  return result;
}

void GroupScorer::add(std::int32_t group, std::span<const double> actual, std::span<const double> predicted,
                      std::span<const double> half_widths) {
  if (group >= std::ssize(scorers_)) scorers_.resize(group + 1, Scorer(targets_));
  scorers_[group].add(actual, predicted, half_widths);
}

std::vector<GroupScore> GroupScorer::scores(std::span<const std::string> names) const {
  std::vector<GroupScore> scores;
  for (std::size_t i = 0; i < scorers_.size(); ++i) {
    if (scorers_[i].rows() > 0) scores.push_back({names[i], scorers_[i].rows(), scorers_[i].scores().overall});
  }
  std::ranges::sort(scores, {}, [](const GroupScore& group) {
    return std::pair(std::isnan(group.score.mse) ? -HUGE_VAL : -group.score.mse, std::string_view(group.name));
  });
  return scores;
}

Scores score(std::span<const double> actual, std::span<const double> predicted, int targets) {
  Scorer scorer(targets);
  scorer.add(actual, predicted);
  return scorer.scores();
}

}  // namespace mlptrain
