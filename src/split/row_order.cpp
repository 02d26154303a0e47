#include "split/row_order.hpp"

#include <algorithm>
#include <cmath>
#include <optional>

#include "table/column_type.hpp"
#include "table/hash.hpp"

namespace mlptrain {
namespace {

// The places at which the runs of rows with equal sort keys begin, and then the number of rows.
using Blocks = std::vector<std::size_t>;

// The blocks that result if the column is the next sort key. It is one if, within each block, it only rises or only
// falls, or has one run for each of a few levels.
std::optional<Blocks> blocks_with_key(const RankedColumn& column, std::span<const RowIndex> rows,
                                      const Blocks& blocks) {
  Blocks finer;
  bool rises = true, falls = true, has_runs = true;
  std::vector<double> levels;
  for (std::size_t block = 0; block + 1 < blocks.size(); ++block) {
    finer.push_back(blocks[block]);
    levels.clear();
    double last = NAN;
    for (std::size_t place = blocks[block]; place < blocks[block + 1]; ++place) {
      const double value = column.value(rows[place]);
      if (std::isnan(value) || value == last) continue;
      if (!std::isnan(last)) finer.push_back(place);
      rises &= !(value < last);
      falls &= !(value > last);
      has_runs = has_runs && levels.size() < kMaxLevels && std::ranges::count(levels, value) == 0;
      if (has_runs) levels.push_back(value);
      if (!rises && !falls && !has_runs) return std::nullopt;
      last = value;
    }
  }
  finer.push_back(rows.size());
  const bool is_key = finer.size() > blocks.size() && (rises || falls || 2 * finer.size() <= rows.size());
  return is_key ? std::optional(std::move(finer)) : std::nullopt;
}

// A row with about the same sort keys as the one at `place`: from its block if that is long, and otherwise from a
// hundredth of the table away.
std::size_t control_place(std::size_t place, const Blocks& blocks) {
  constexpr std::size_t kLeastLag = 4, kLagsInTable = 100;
  const std::size_t rows = blocks.back(), lag = std::max(kLeastLag, rows / kLagsInTable), draw = scrambled(place);
  const auto end = std::ranges::upper_bound(blocks, place);
  if (const std::size_t length = *end - end[-1]; length > 2 * lag) return end[-1] + draw % length;
  const std::size_t step = lag + draw % lag;
  return place + step < rows ? place + step : place - std::min(place, step);
}

}  // namespace

RowOrder examine_order(std::span<const RowIndex> rows, std::span<const RankedColumn> features,
                       std::span<const RankedColumn> targets) {
  constexpr double kLeastResemblance = 0.2;
  RowOrder order;
  if (rows.size() < 2) return order;
  std::vector<const RankedColumn*> columns;
  for (const auto& some : {features, targets})
    for (const RankedColumn& column : some) columns.push_back(&column);
  Blocks blocks = {0, rows.size()};
  for (auto column = columns.begin(); column != columns.end();) {
    std::optional<Blocks> finer = blocks_with_key(**column, rows, blocks);
    if (finer) {
      blocks = std::move(*finer);
      order.sorted_by.push_back((*column)->column().name);
      columns.erase(column);
    }
    column = finer ? columns.begin() : column + 1;
  }

  const bool is_sorted = !order.sorted_by.empty();
  RowPairs neighbours, controls;
  for (const std::size_t place : sample_places(rows.size() - 1)) {
    neighbours.emplace_back(rows[place], rows[place + 1]);
    if (is_sorted) controls.emplace_back(rows[place], rows[control_place(place, blocks)]);
  }
  double most = resemblance_limit(kLeastResemblance, neighbours.size());
  for (const RankedColumn* column : columns) {
    if (is_sorted && std::ranges::any_of(targets, [&](const RankedColumn& each) { return &each == column; })) continue;
    if (const double found = column->distances(neighbours, controls).resemblance(); found > most) {
      most = found;
      order.log_column = column->column().name;
    }
  }
  return order;
}

}  // namespace mlptrain
