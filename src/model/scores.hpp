#pragma once

#include <cmath>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace mlptrain {

struct Score {
  double mse, rmse, mae;
  double r2;               // NaN where the actual values are all the same.
  double bias = NAN;       // The mean of predicted less actual.
  double max_error = NAN;  // The largest absolute error.
};

struct GroupScore {
  std::string name;
  std::int64_t rows;
  Score score;
};

struct Scores {
  Score overall;  // mse, mae, r2 and bias are means over the targets; rmse is the root of mse.
  std::vector<Score> per_target;
  std::vector<GroupScore> per_group = {};  // Worst first.
};

// Both are [rows, targets], with at least one row.
Scores score(std::span<const double> actual, std::span<const double> predicted, int targets);

// What a choice between models minimises: 1 - R², which weighs all targets alike, or the MSE where R² is not defined.
inline double selection_error(const Score& score) { return std::isnan(score.r2) ? score.mse : 1 - score.r2; }

// Scores rows that arrive in batches. How they are batched does not change a bit of the result.
class Scorer {
 public:
  explicit Scorer(int targets) : sums_(targets) {}

  void add(std::span<const double> actual, std::span<const double> predicted);
  [[nodiscard]] std::int64_t rows() const { return rows_; }
  [[nodiscard]] Scores scores() const;

 private:
  struct Sums {
    double squared_error = 0, absolute_error = 0, error = 0, max_error = 0;
    double origin = 0;  // The first actual value. The mean counts from it, so a large offset costs no digits.
    double mean = 0, squared_deviation = 0;
  };

  std::vector<Sums> sums_;
  std::int64_t rows_ = 0;
};

class GroupScorer {
 public:
  explicit GroupScorer(int targets) : targets_(targets) {}

  void add(std::int32_t group, std::span<const double> actual, std::span<const double> predicted);
  [[nodiscard]] std::vector<GroupScore> scores(std::span<const std::string> names) const;  // Of the groups with rows.

 private:
  int targets_;
  std::vector<Scorer> scorers_;
};

}  // namespace mlptrain
