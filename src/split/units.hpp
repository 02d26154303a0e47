// Rows that belong together, and that no split may part: those that share an ID, a file or all their values.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "split/resemblance.hpp"

namespace mlptrain {

// Each of these numbers the rows' units from 0, in the order of their first rows.
using Units = std::vector<std::int32_t>;

// A row that lacks every one of these cells is a unit by itself.
Units units_by_columns(const ColumnList& columns, std::span<const RowIndex> rows, int threads);
Units units_by_file(const Table& table, std::span<const RowIndex> rows);
// A row that fills much of the table, such as that of a machine at rest, recurs in new data too. Its copies stay apart.
Units units_of_copies(const ColumnList& columns, std::span<const RowIndex> rows, int threads);

// Whether some can be held out and leave plenty: there are five at least, and none has over a third of the rows.
bool are_enough(const Units& units);

// The share of the rows that repeat another, or 0 if chance explains them. In a log, a repeat of the row just before
// is only a value that was held.
double share_of_copies(const ColumnList& columns, std::span<const RowIndex> rows, bool is_log, int threads);

// What a sample of the rows says of a column that may be an ID.
struct IdEvidence {
  std::size_t values = 0;
  bool are_enough = false;
  bool has_near_copies = false;  // The rows that share a value are near copies in the other features.
  // The share of the test rows whose value the sample has. NaN unless that is known, and the sample has most values.
  double known_in_test = NAN;
};

// None unless the column holds text or whole numbers that repeat, with three values at least.
std::optional<IdEvidence> examine_id(const TableColumn& column, std::span<const RankedColumn> features,
                                     std::span<const RowIndex> sample, const TableColumn* in_test);

// The share of the latest fifth of the rows whose value an earlier row has too.
double share_known_later(const TableColumn& column, std::span<const RowIndex> oldest_first);

// Whether each value has one long run of rows, as a session's name has.
bool has_one_run_for_each_value(const TableColumn& column);

}  // namespace mlptrain
