// From a file to a Table, whole or a part at a time.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "csv/layout.hpp"
#include "csv/row_reader.hpp"
#include "data/column_builder.hpp"
#include "data/column_names.hpp"
#include "data/notes.hpp"
#include "data/table.hpp"

namespace mlptrain {

class TableReader {
 public:
  // `expected_names` help to find the header.
  TableReader(const std::string& path, const ReadOptions& options, const std::vector<std::string>& expected_names);
  TableReader(const TableReader&) = delete;
  TableReader& operator=(const TableReader&) = delete;

  [[nodiscard]] const ColumnNames& names() const { return names_; }

  // Adds a column of the file to those that are read. The levels of a known category are all kept, however many.
  void select(std::size_t column, bool known_category = false);

  // Adds up to `rows` more to the table. Throws InputError, also where they would not fit in memory.
  void read(std::int64_t rows = INT64_MAX);
  [[nodiscard]] bool finished() const { return row_ == nullptr; }
  [[nodiscard]] const Table& table() const { return table_; }
  Table take();  // Leaves an empty table for the rows that follow.

  // Says how the file was read, and what in it was skipped.
  void add_notes(DataNotes& notes) const;

 private:
  struct Selected {
    std::size_t index = 0;
    ColumnBuilder builder;
    // For telling a totals row: the last cell, and the sum and the largest size of the numbers before it.
    double last = 0, sum = 0, peak = 0;
    CellKind last_kind = CellKind::kMissing;
  };

  TableReader(LineReader lines, const ReadOptions& options, const std::vector<std::string>& expected_names);
  void start_column(const Selected& selected);
  void drop_unlabelled_totals();
  void check_size() const;

  CellClassifier classifier_;
  Layout layout_;
  ColumnNames names_;
  RowReader rows_;
  const Record* row_;  // The next to be stored.
  std::vector<Selected> selected_;
  Table table_;
  double memory_bytes_;
};

}  // namespace mlptrain
