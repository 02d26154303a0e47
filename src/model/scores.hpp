#pragma once

#include <span>
#include <vector>

namespace mlptrain {

struct Score {
  double mse, rmse, mae;
  double r2;  // NaN where the actual values are all the same.
};

struct Scores {
  Score overall;  // mse, mae and r2 are means over the targets; rmse is the root of mse.
  std::vector<Score> per_target;
};

// Both are [rows, targets], with at least one row.
Scores score(std::span<const double> actual, std::span<const double> predicted, int targets);

}  // namespace mlptrain
