// From a file to a Table, whole or a part at a time.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "csv/block_reader.hpp"
#include "csv/key_columns.hpp"
#include "csv/layout.hpp"
#include "csv/row_reader.hpp"
#include "csv/totals.hpp"
#include "table/column_builder.hpp"
#include "table/column_names.hpp"
#include "table/notes.hpp"
#include "table/table.hpp"

namespace mlptrain {

// Predictions answer every row, even a last one that holds the sums of the others.
enum class ClosingTotals { kKept, kSkipped };

class TableReader {
 public:
  TableReader(const std::string& path, const ReadOptions& options, const Expectation& expected, ClosingTotals totals,
              int threads);
  TableReader(const TableReader&) = delete;
  TableReader& operator=(const TableReader&) = delete;

  [[nodiscard]] const ColumnNames& names() const { return names_; }
  [[nodiscard]] const Layout& layout() const { return layout_; }

  // Adds a column of the file to those that are read. Where it is known to have levels, all its words are kept.
  void select(std::size_t column, bool has_levels = false);

  // Follows those. Its cells go to Table::kept as they are.
  void select_kept(std::size_t column);

  // Follows all those. Without a group column, `file_group` names the group of every row, unless it is empty.
  void select_keys(const KeyPlaces& places, std::string file_group);

  // Adds up to `rows` more to the table. Throws InputError, also where they would not fit in memory.
  void read(std::int64_t rows = INT64_MAX);
  [[nodiscard]] bool finished() const { return blocks_.finished(); }
  [[nodiscard]] const Table& table() const { return table_; }  // Numbers such as 1.234 have no value in it yet.
  Table take();                                                // Leaves an empty table for the rows that follow.

  // Says how the rows that were taken were read, and what was skipped.
  [[nodiscard]] DataNotes notes() const;

 private:
  TableReader(LineReader lines, const ReadOptions& options, const Expectation& expected, ClosingTotals totals,
              int threads);
  void start_column(const SelectedColumn& selected);
  void select_verbatim(std::size_t column);
  void take_verbatim();
  void apply_decimal_marks();
  void check_closing_totals();
  void check_size() const;

  CellClassifier classifier_;
  Layout layout_;
  TextFormat trained_format_;
  ColumnNames names_;
  RowReader rows_;
  std::vector<SelectedColumn> selected_;
  std::size_t kept_columns_ = 0;
  KeyPlaces keys_;
  std::string file_group_;
  BlockReader blocks_;
  ClosingTotals totals_;
  ColumnSums sums_;
  std::string totals_warning_;
  Table table_;
  int threads_;
  double memory_bytes_;
};

}  // namespace mlptrain
