// Columns of numbers that only say where a row stands in its file: clocks, counters and IDs.
#pragma once

#include <algorithm>

#include "table/column_type.hpp"
#include "table/table.hpp"

namespace mlptrain {

// How the numbers change from each row to the next.
struct Steps {
  double count = 0, up = 0, down = 0, by_one = 0;

  [[nodiscard]] bool one_way() const { return std::min(up, down) <= 0.05 * std::max(up, down) && up + down > 0; }
};

Steps steps_of(const TableColumn& column);

enum class RowPosition {
  kNone,
  kClock,
  kCounter,
  kId,
  kPossibleCounter,  // It has a counter's values but not its name, as an hour or an angle may.
};

RowPosition row_position(const TableColumn& column);

}  // namespace mlptrain
