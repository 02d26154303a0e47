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
  // Where intervals were scored: the share of actual values inside their interval, and the intervals' mean width.
  // Both count only the rows that have bounds.
  double coverage = NAN, interval_width = NAN;
};

struct GroupScore {
  std::string name;
  std::int64_t rows;
  Score score;
};

struct Scores {
  Score overall;  // Means over the targets, except that max_error is the largest and rmse is the root of mse.
  std::vector<Score> per_target;
  std::vector<GroupScore> per_group = {};  // Worst first.
  double interval_level = NAN;
  std::int64_t rows_without_bounds = 0;
};

// Returns one row of a [rows, targets] table, or an empty span if the table is empty.
inline std::span<const double> row_of(std::span<const double> table, std::size_t row, std::size_t targets) {
  return table.empty() ? table : table.subspan(row * targets, targets);
}

// `actual` and `predicted` are [rows, targets], with at least one row.
Scores score(std::span<const double> actual, std::span<const double> predicted, int targets);

// What a choice between models minimises: 1 - R², which weighs all targets alike, or the MSE where R² is not defined.
inline double selection_error(const Score& score) { return std::isnan(score.r2) ? score.mse : 1 - score.r2; }

// Scores rows that arrive in batches. How they are batched does not change a bit of the result.
class Scorer {
 public:
  explicit Scorer(int targets) : sums_(targets) {}

  // Give the intervals' half widths in every call, or in none. They are NaN in a row without bounds.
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
  std::int64_t bounded_rows_ = 0, unbounded_rows_ = 0;
};

class GroupScorer {
 public:
  explicit GroupScorer(int targets) : targets_(targets) {}

  void add(std::int32_t group, std::span<const double> actual, std::span<const double> predicted,
           std::span<const double> half_widths = {});
  [[nodiscard]] std::vector<GroupScore> scores(std::span<const std::string> names) const;  // Omits empty groups.

 private:
  int targets_;
  std::vector<Scorer> scorers_;
};

}  // namespace mlptrain
