// Prediction intervals by split conformal calibration.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace mlptrain {

inline constexpr double kUsualLevel = 0.9;  // The level of the intervals that a run reports.

// How large a target's error is expected to be, up to a constant factor.
struct Difficulty {
  // One factor is a piecewise linear function of the prediction, through these ascending knots and flat beyond them.
  std::vector<double> knots = {0}, factors = {1};
  double spread_weight = 0;  // A second factor is 1 + this times the spread of the networks.

  [[nodiscard]] double operator()(double predicted, double spread) const;
  bool operator==(const Difficulty&) const = default;
};

struct TargetCalibration {
  Difficulty difficulty;
  std::vector<double> scores;  // Each calibration row's absolute error over its difficulty, ascending.

  bool operator==(const TargetCalibration&) const = default;
};

// Both vectors are [rows, targets], in the targets' own units.
struct Prediction {
  std::vector<double> values;
  std::vector<double> spreads = {};  // The standard deviation over Calibration::spread_members; empty without any.

  void append(const Prediction& more) {
    values.insert(values.end(), more.values.begin(), more.values.end());
    spreads.insert(spreads.end(), more.spreads.begin(), more.spreads.end());
  }
};

struct Bounds {
  std::vector<double> lower, upper;
};

struct Calibration {
  std::vector<int> spread_members;
  std::vector<TargetCalibration> targets;  // Empty if the model has no intervals.

  [[nodiscard]] std::int64_t rows() const { return targets.empty() ? 0 : std::ssize(targets.front().scores); }
  [[nodiscard]] bool supports(double level) const;
  void require(double level) const;  // Throws InputError for an unsupported level, saying how many rows it needs.

  // The functions below need a supported level.
  [[nodiscard]] double quantile(std::size_t target, double level) const;
  [[nodiscard]] std::vector<double> half_widths(const Prediction& prediction, double level) const;
  [[nodiscard]] Bounds bounds(const Prediction& prediction, double level) const;

  bool operator==(const Calibration&) const = default;
};

// Calibrates on predictions that networks made for rows which they never trained on. Rows whose prediction is not
// finite are left out. The caller sets the result's spread_members.
Calibration fit_calibration(std::span<const double> actual, const Prediction& prediction, std::size_t targets);

}  // namespace mlptrain
