// Why a row's prediction deserves less trust than others.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "features/log_tracker.hpp"

namespace mlptrain {

enum Cause { kFilled, kHeld, kUnseen, kOutOfRange, kFilledHistory, kWarmingUp, kUnevenSteps, kCauses };
inline constexpr std::array<std::string_view, kCauses> kCauseNames = {
    "filled", "held", "unseen", "out of range", "filled history", "warming up", "uneven steps"};

// For each row, a bit for each Cause. A row with any gets no prediction interval, and the status of one without is
// "ok".
using RowMarks = std::vector<std::uint8_t>;

// A table that is ready to be encoded. It borrows everything.
struct RowExaminer {
  [[nodiscard]] RowMarks marks(std::span<const RowIndex> rows, int threads) const;
  [[nodiscard]] std::string status(RowIndex row) const;  // "held: volts + heat | warming up"

  const Schema& schema;
  const Table& table;
  std::span<const LevelFinder> levels;
  const LogTrack& track;
  double warm_up;
};

class StatusCounts {
 public:
  void add(std::uint8_t marks);
  [[nodiscard]] std::int64_t marked() const { return marked_; }
  [[nodiscard]] std::int64_t of(Cause cause) const { return by_cause_[cause]; }
  [[nodiscard]] std::string text() const;  // "63 of 1,000 rows (60 warming up, 3 held)"

 private:
  std::int64_t rows_ = 0, marked_ = 0;
  std::array<std::int64_t, kCauses> by_cause_ = {};
};

}  // namespace mlptrain
