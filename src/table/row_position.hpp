// Columns of numbers that only say where a row stands in its file: clocks, counters and IDs.
#pragma once

#include "table/column_type.hpp"
#include "table/table.hpp"

namespace mlptrain {

enum class RowPosition {
  kNone,
  kClock,
  kCounter,
  kId,
  kPossibleCounter,  // It has a counter's values but not its name, as an hour or an angle may.
};

RowPosition row_position(const TableColumn& column, ColumnRules rules = ColumnRules::kCurrent);

}  // namespace mlptrain
