// Telling a row of totals that fits the table as well as a data row does.
#pragma once

#include <cstdint>
#include <vector>

#include "table/table.hpp"

namespace mlptrain {

class ColumnSums {
 public:
  void add(const Table& table);  // For a file that is read in parts: all but the last part.

  // In the last part, are most of the row's numbers the sums of all rows before `end`, and larger than any of those?
  // Unless it has a label, one such number is enough only where the rest of the row is empty.
  [[nodiscard]] bool are_held_by(const Table& table, std::int64_t row, std::int64_t end, bool labelled) const;

 private:
  struct Sum {
    double total = 0, peak = 0;

    void add(double cell);
  };

  std::vector<Sum> sums_;
};

}  // namespace mlptrain
