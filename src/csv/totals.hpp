// Recognises a row of totals that has the same form as a data row.
#pragma once

#include <cstdint>
#include <vector>

#include "table/table.hpp"

namespace mlptrain {

class ColumnSums {
 public:
  void add(const Table& table);  // For a file that is read in parts, add every part but the last.

  // Whether most numbers in `row` of the last part equal their column's sum over the rows before `end`, and exceed each
  // of those rows' values. One such number is enough only if the row is `labelled` or is otherwise empty.
  [[nodiscard]] bool are_held_by(const Table& table, std::int64_t row, std::int64_t end, bool labelled) const;

 private:
  struct Sum {
    double total = 0, peak = 0;

    void add(double cell);
  };

  std::vector<Sum> sums_;
};

}  // namespace mlptrain
