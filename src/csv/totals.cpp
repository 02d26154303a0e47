#include "csv/totals.hpp"

#include <algorithm>
#include <cmath>

namespace mlptrain {

void ColumnSums::Sum::add(double cell) {
  if (std::isnan(cell)) return;
  total += cell;
  peak = std::max(peak, std::abs(cell));
}

void ColumnSums::add(const Table& table) {
  sums_.resize(table.columns.size());
  for (std::size_t i = 0; i < sums_.size(); ++i) {
    for (std::int64_t row = 0; row < table.rows; ++row) sums_[i].add(table.columns[i].cells[row]);
  }
}

bool ColumnSums::are_held_by(const Table& table, std::int64_t row, std::int64_t end, bool labelled) const {
  constexpr double kTolerance = 1e-3;  // The cells may be rounded more than those that were summed.
  int numbers = 0, zeros = 0, sums = 0;
  for (std::size_t i = 0; i < table.columns.size(); ++i) {
    const TableColumn& column = table.columns[i];
    const double value = column.cells[row];
    if (std::isnan(value) || column.seen(CellKind::kNumber).count == 0) continue;
    ++(value == 0 ? zeros : numbers);
    Sum sum = sums_.empty() ? Sum() : sums_[i];
    for (std::int64_t above = 0; above < end && std::abs(value) > sum.peak; ++above) sum.add(column.cells[above]);
    sums += std::abs(value) > sum.peak && std::abs(value - sum.total) <= kTolerance * std::abs(sum.total) ? 1 : 0;
  }
  const bool lone_number = numbers == 1 && zeros == 0 && table.columns.size() > 1;
  return sums >= (labelled || lone_number ? 1 : 2) && 2 * sums >= numbers;
}

}  // namespace mlptrain
