// Follows each group of a log from row to row: how much time has passed, which value stands in for a missing one, and
// whether the history can be trusted yet. export/c_header.mustache does the same in C.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "features/transform.hpp"

namespace mlptrain {

// Times count in steps, each the usual time between two training rows, or else one row.
struct LogRules {
  static constexpr double kHold = 16;      // For so long, a missing cell takes its column's last value.
  static constexpr double kJitter = 0.1;   // A step within this of 1 is 1.
  static constexpr double kUneven = 1.5;   // A step that is this many times longer or shorter is not a usual one.
  static constexpr double kLeastGap = 10;  // After a longer step, lags start afresh.
  static constexpr double kRowsPerGap =
      10;  // A gap of g steps weighs on averages of up to 2 g times this, for g times this.

  explicit LogRules(const Schema& schema);

  double shortest_span = 0, longest_span = 0, longest_lag = 0;
  double padded_rows = 0;         // So many rows at a start have lags or feedback that reach back before it.
  double warm_up = 0;             // History that is younger is "warming up".
  double long_gap = 0;            // After a longer step, it is as young as at the start.
  double longest_step = 0;        // A longer step is not a usual one.
  double uneven_rows = 0;         // So many rows after an unusual step are marked.
  std::vector<bool> has_history;  // For each feature.
};

// What a LogTracker found in one table. Each vector is empty, or has an entry for each row.
struct LogTrack {
  enum Cell : std::uint8_t { kPlain, kHeld, kAfterGap };

  std::vector<float> steps;  // Since the group's last row.
  std::vector<float> ages;   // Since its start, or its last long gap.
  std::vector<bool> is_uneven;
  std::vector<std::vector<Cell>> cells;  // For each feature, or empty.
  // For each target whose measured values are inputs: whether the row lacks some. Encoding sets it.
  std::vector<std::vector<bool>> overdue = {};
};

class LogTracker {
 public:
  // `schema` must outlive it. With `in_parts`, a table continues the groups of the one before.
  LogTracker(const Schema& schema, bool in_parts);

  // Puts the held values into the table, whose keys have been read.
  LogTrack advance(Table& table, std::span<const LevelFinder> levels);

  // A model by the earlier rules counts rows, unless this says that they come at another rate.
  void follow_clock() { follows_clock_ = true; }

  [[nodiscard]] const LogRules& rules() const { return rules_; }
  std::vector<double>& state(std::int32_t group);  // It is empty at a group's start.
  [[nodiscard]] static double last_time(const std::vector<double>& state) {
    return state.empty() ? NAN : state.front();
  }

 private:
  double advance_clock(std::vector<double>& state, double time, RowIndex row, LogTrack& track) const;

  const Schema& schema_;
  LogRules rules_;
  bool in_parts_, follows_rows_, follows_clock_;
  std::vector<std::size_t> tracked_;  // The features that are held or have history.
  std::vector<std::vector<double>> states_;
};

// Says which features may hold their last value: in a model with history all numbers, and in any other log those whose
// last value is a better guess than their mean.
void choose_held_features(Schema& schema, const Table& table, bool is_log, bool has_history);

}  // namespace mlptrain
