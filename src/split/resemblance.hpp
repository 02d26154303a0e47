// The one measure of dependence between rows: how much closer the rows of some pairs are than those of control pairs.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "table/cell_identity.hpp"

namespace mlptrain {

using RowPairs = std::vector<std::pair<RowIndex, RowIndex>>;

// Mean squared differences of a column's ranks, as shares of that between two unrelated rows.
struct Distances {
  double partners = 0, controls = 0;
  int columns = 0;  // The two above are sums over this many. A column that hardly varies in the pairs counts as none.

  void operator+=(const Distances& more);

  // 1 where partners are copies of each other, and about 0 where they are no closer than the controls.
  [[nodiscard]] double resemblance() const;
};

// A column's cells as coarse ranks, so that neither its unit nor an outlier counts. Text is ranked in an arbitrary
// order.
class RankedColumn {
 public:
  // `column` must outlive it. The ranks are those among `sample`.
  RankedColumn(const TableColumn& column, std::span<const RowIndex> sample);

  [[nodiscard]] const TableColumn& column() const { return *column_; }
  [[nodiscard]] double value(RowIndex row) const;  // A number that orders the cell, or NaN for a missing one.

  // Without control pairs, the controls are unrelated rows.
  [[nodiscard]] Distances distances(const RowPairs& partners, const RowPairs& controls) const;

 private:
  static constexpr int kRanks = 32;

  [[nodiscard]] int rank(double value) const;

  const TableColumn* column_;
  CellIdentity identity_;
  bool is_text_;
  std::array<double, kRanks> edges_ = {};
};

// A resemblance above this is beyond chance for so many pairs, and at least `least`.
double resemblance_limit(double least, std::size_t pairs);

// Places among `count`, drawn without repeats and always alike. There are enough that units of two rows meet among
// them.
std::vector<std::size_t> sample_places(std::size_t count);

// At most `most` of the columns, spread evenly over them.
std::vector<RankedColumn> ranked_columns(const ColumnList& columns, std::size_t most, std::span<const RowIndex> sample);

}  // namespace mlptrain
