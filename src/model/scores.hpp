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
  // Where intervals were scored: the share of actual values within theirs, and their mean width.
  double coverage = NAN, interval_width = NAN;
};

struct GroupScore {
  std::string name;
  std::int64_t rows;
  Score score;
};

struct Scores {
  Score overall;  // Means over the targets, but for max_error, and for rmse, which is the root of mse.
  std::vector<Score> per_target;
  std::vector<GroupScore> per_group = {};  // Worst first.
  double interval_level = NAN;
};

// Of a [rows, targets] table; or nothing, of an empty one.
inline std::span<const double> row_of(std::span<const double> table, std::size_t row, std::size_t targets) {
  return table.empty() ? table : table.subspan(row * targets, targets);
}

// Both are [rows, targets], with at least one row.
Scores score(std::span<const double> actual, std::span<const double> predicted, int targets);

// What a choice between models minimises: 1 - R², which weighs all targets alike, or the MSE where R² is not defined.
inline double selection_error(const Score& score) { return std::isnan(score.r2) ? score.mse : 1 - score.r2; }

// Scores rows that arrive in batches. How they are batched does not change a bit of the result.
class Scorer {
 public:
  explicit Scorer(int targets) : sums_(targets) {}

  // The half widths of the intervals are given with all rows, or with none.
  void add(std::span<const double> actual, std::span<const double> predicted, std::span<const double> half_widths = {});
  [[nodiscard]] std::int64_t rows() const { return rows_; }
  [[nodiscard]] Scores scores() const;

 private:
  struct Sums {
    double squared_error = 0, absolute_error = 0, error = 0, max_error = 0;
    double origin = 0;  // The first actual value. The mean counts from it, so a large offset costs no digits.
    double mean = 0, squared_deviation = 0;
    double covered = 0, width = 0;
  };

  std::vector<Sums> sums_;
  std::int64_t rows_ = 0;
  bool has_intervals_ = false;
};

class GroupScorer {
 public:
  explicit GroupScorer(int targets) : targets_(targets) {}

  void add(std::int32_t group, std::span<const double> actual, std::span<const double> predicted,
           std::span<const double> half_widths = {});
  [[nodiscard]] std::vector<GroupScore> scores(std::span<const std::string> names) const;  // Of the groups with rows.

 private:
  int targets_;
  std::vector<Scorer> scorers_;
};

}  // namespace mlptrain
