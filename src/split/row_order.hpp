// What the order of a table's rows says: that they are a log, that they were sorted, or nothing.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "split/resemblance.hpp"

namespace mlptrain {

struct RowOrder {
  std::string log_column;  // The column in which rows most resemble their neighbours. Empty if they are no log.
  std::vector<std::string> sorted_by;
};

// Sorting makes neighbours alike too. So in a sorted table, only the features that it is not sorted by count, and
// neighbours must be closer than rows with about the same sort keys are.
RowOrder examine_order(std::span<const RowIndex> rows, std::span<const RankedColumn> features,
                       std::span<const RankedColumn> targets);

}  // namespace mlptrain
