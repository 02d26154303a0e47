// Following a plant as it drifts: a bias and a width of the bounds, from measured values that come late and perhaps
// seldom. export/c_header.mustache does the same in C.
//
// Several forecasts of the model's error compete, and their mean is used, weighted exponentially by how well each has
// done of late. All but one are a constant that follows the errors with its own gain. The last is a Kalman filter,
// whose bias also has a slope on the prediction and on each numeric feature, since a plant seldom drifts alike at all
// operating points.
//
// The bounds are those of the model times a factor, which grows after a miss and shrinks a little after each hit, so
// that misses settle at the level's share (Gibbs and Candès, 2021; Angelopoulos, Candès and Tibshirani, 2023).
#pragma once

#include <array>
#include <span>
#include <vector>

#include "features/schema.hpp"
#include "mlptrain/settings.hpp"
#include "model/prediction.hpp"

namespace mlptrain {

struct AdaptationRules {
  static constexpr std::array kGains = {0.0, 0.02, 0.06, 0.15, 0.3, 0.5, 0.75, 1.0};
  static constexpr double kSharpness = 0.5;    // A forecast's weight is exp(-this * its loss).
  static constexpr double kMemory = 0.99;      // What is left of a forecast's loss after one more value.
  static constexpr double kMostError = 4;      // A larger error, in typical errors, counts only as this.
  static constexpr double kErrorRate = 0.1;    // How fast the typical error follows.
  static constexpr double kFirstError = 0.25;  // The typical error at the start, in deviations of the target.
  static constexpr double kLeastError = 1e-6;  // In the same unit.
  static constexpr double kWidthRate = 0.25;   // A miss raises the logarithm of the factor by nearly this.
  static constexpr double kMostLogWidth = 7;

  // The Kalman filter's variances are in units of the measured values' noise. Its offset begins with a variance of 1.
  static constexpr double kOffsetDrift = 0.1;    // The offset's variance grows by this with each value.
  static constexpr double kSlopeVariance = 0.5;  // That of a slope of which nothing is known.
  static constexpr double kSlopeMemory = 0.995;  // What is left of a slope after one more value.
  static constexpr double kLargestTerm = 4;      // A term is cut to this many deviations, which bounds the bias.
  static constexpr std::size_t kMostSlopeInputs = 30;
  static constexpr std::size_t kOtherTerms = 2;  // The offset's 1, and the prediction.
};

// An input that the bias has a slope on, and what standardises its encoded value.
struct SlopeInput {
  std::size_t input;
  Scaling scaling;
};

std::vector<SlopeInput> slope_inputs(const Schema& schema);

// One target of one row.
struct AdaptedRow {
  std::span<const float> inputs;
  double elapsed;     // Since the group's last row, in the unit of the delay: rows or seconds.
  double measured;    // NaN if there is none.
  bool is_known_now;  // `measured` is that of the row one delay ago. Otherwise it is this row's, and not yet known.
  double predicted;
  Margins margins;
  std::size_t open_rows;  // So many of the latest rows may still get a late result.
};

// The rules for one target. Each `state` is that of one group, and is empty at its start.
class Adapter {
 public:
  Adapter(const Schema& schema, std::size_t target, const Span& delay, double level);

  void correct(std::vector<double>& state, AdaptedRow& row) const;  // It changes the prediction and the margins.

  // Gives a value to the row that came so many before the latest. It counts from that row's delay on, or at once if
  // that has passed. A row's value counts only once.
  void add_late_result(std::vector<double>& state, std::size_t rows_ago, double measured) const;

  [[nodiscard]] std::size_t state_size(std::size_t rows) const { return first_row_ + rows * row_size_; }

 private:
  [[nodiscard]] std::size_t rows_in(const std::vector<double>& state) const;
  void require_valid(std::vector<double>& state) const;
  void observe(std::vector<double>& state, double* row, double measured) const;
  void take_due_values(std::vector<double>& state, const AdaptedRow& row) const;

  std::vector<SlopeInput> inputs_;
  Scaling target_;               // It standardises the prediction.
  double delay_, signed_delay_;  // In the second, seconds are negative.
  double level_;
  std::size_t terms_, first_row_, row_size_;
};

}  // namespace mlptrain
