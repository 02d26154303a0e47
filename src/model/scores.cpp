#include "model/scores.hpp"

#include <cmath>

namespace mlptrain {

void Scorer::add(std::span<const double> actual, std::span<const double> predicted) {
  for (std::size_t i = 0; i < actual.size();) {
    ++rows_;
    for (Sums& sums : sums_) {
      const double error = predicted[i] - actual[i];
      sums.squared_error += error * error;
      sums.absolute_error += std::abs(error);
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
  Scores result = {};
  const auto rows = static_cast<double>(rows_);
  const auto targets = static_cast<double>(sums_.size());
  for (const Sums& sums : sums_) {
    const double mse = sums.squared_error / rows;
    const double r2 = sums.squared_deviation > 0 ? 1 - sums.squared_error / sums.squared_deviation : NAN;
    const Score one = {mse, std::sqrt(mse), sums.absolute_error / rows, r2};
    result.per_target.push_back(one);
    result.overall.mse += one.mse / targets;
    result.overall.mae += one.mae / targets;
    result.overall.r2 += one.r2 / targets;
  }
  result.overall.rmse = std::sqrt(result.overall.mse);
  return result;
}

Scores score(std::span<const double> actual, std::span<const double> predicted, int targets) {
  Scorer scorer(targets);
  scorer.add(actual, predicted);
  return scorer.scores();
}

}  // namespace mlptrain
