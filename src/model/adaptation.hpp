// Following a plant as it drifts: a bias and a width of the bounds, from measured values that come late and perhaps
// seldom. export/c_header.mustache does the same in C.
//
// Several biases follow the errors, each with its own gain, and their mean is used, weighted exponentially by how well
// each has forecast of late. The bounds are those of the model times a factor, which grows after a miss and shrinks a
// little after each hit, so that misses settle at the level's share (Gibbs and Candès, 2021; Angelopoulos, Candès and
// Tibshirani, 2023).
#pragma once

#include <array>
#include <vector>

#include "features/schema.hpp"
#include "mlptrain/settings.hpp"
#include "model/prediction.hpp"

namespace mlptrain {

struct AdaptationRules {
  static constexpr std::array kGains = {0.0, 0.02, 0.06, 0.15, 0.3, 0.5, 0.75, 1.0};
  static constexpr double kSharpness = 0.5;    // A gain's weight is exp(-this * its loss).
  static constexpr double kMemory = 0.99;      // What is left of a gain's loss after one more value.
  static constexpr double kMostError = 4;      // A larger error, in typical errors, counts only as this.
  static constexpr double kErrorRate = 0.1;    // How fast the typical error follows.
  static constexpr double kFirstError = 0.25;  // The typical error at the start, in deviations of the target.
  static constexpr double kLeastError = 1e-6;  // In the same unit.
  static constexpr double kWidthRate = 0.25;   // A miss raises the logarithm of the factor by nearly this.
  static constexpr double kMostLogWidth = 7;
};

// One target of one row.
struct AdaptedRow {
  double elapsed;     // Since the group's last row, in the unit of the delay: rows or seconds.
  double measured;    // NaN if there is none.
  bool is_known_now;  // `measured` is that of the row one delay ago. Otherwise it is this row's, and not yet known.
  double predicted;
  Margins margins;
  std::size_t open_rows;  // So many of the latest rows may still get a late result.
};

// Corrects the row's prediction and margins. `state` is that of one group and target, and is empty at their start.
void adapt(const Column& target, const Span& delay, double level, std::vector<double>& state, AdaptedRow& row);

// Gives a value to the row that came so many before the latest. It counts from that row's delay on, or at once if that
// has passed. A row's value counts only once.
void adapt_to_late_result(const Column& target, double level, std::size_t rows_ago, double measured,
                          std::vector<double>& state);

}  // namespace mlptrain
