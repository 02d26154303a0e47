// The error over consecutive periods of a stream, with adaptation and without.
#pragma once

#include <cmath>
#include <cstdint>
#include <span>
#include <vector>

namespace mlptrain {

// Keeps at most twelve periods of equal length, however many rows come. Errors are means over the targets.
class PeriodErrors {
 public:
  struct Period {
    std::int64_t first_row, last_row, rows = 0;  // The first two are numbers among the data rows.
    double adapted = 0, unadapted = 0;           // Sums of absolute errors.
  };

  void add(std::int64_t number, std::span<const double> actual, std::span<const double> adapted,
           std::span<const double> unadapted) {
    constexpr std::size_t kMostPeriods = 12;
    if (periods_.size() == kMostPeriods && periods_.back().rows == rows_each_) merge_pairs();
    if (periods_.empty() || periods_.back().rows == rows_each_) periods_.push_back({number, number});
    Period& period = periods_.back();
    period.last_row = number;
    ++period.rows;
    for (std::size_t t = 0; t < actual.size(); ++t) {
      period.adapted += std::abs(adapted[t] - actual[t]) / static_cast<double>(actual.size());
      period.unadapted += std::abs(unadapted[t] - actual[t]) / static_cast<double>(actual.size());
    }
  }

  [[nodiscard]] const std::vector<Period>& periods() const { return periods_; }

 private:
  void merge_pairs() {
    for (std::size_t i = 0; 2 * i < periods_.size(); ++i) {
      const Period &early = periods_[2 * i], &late = periods_[2 * i + 1];
      periods_[i] = {early.first_row, late.last_row, early.rows + late.rows, early.adapted + late.adapted,
                     early.unadapted + late.unadapted};
    }
    periods_.resize(periods_.size() / 2);
    rows_each_ *= 2;
  }

  std::vector<Period> periods_;
  std::int64_t rows_each_ = 1;
};

}  // namespace mlptrain
