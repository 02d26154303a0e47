// From a file to a Table, whole or a part at a time.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "csv/block_reader.hpp"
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
  TableReader(const std::string& path, const ReadOptions& options, const std::vector<std::string>& expected_names,
              int threads);
  TableReader(const TableReader&) = delete;
  TableReader& operator=(const TableReader&) = delete;

  [[nodiscard]] const ColumnNames& names() const { return names_; }

  // Adds a column of the file to those that are read. The levels of a known category are all kept, however many.
  void select(std::size_t column, bool known_category = false);

  // Adds up to `rows` more to the table. Throws InputError, also where they would not fit in memory.
  void read(std::int64_t rows = INT64_MAX);
  [[nodiscard]] bool finished() const { return blocks_.finished(); }
  [[nodiscard]] const Table& table() const { return table_; }
  Table take();  // Leaves an empty table for the rows that follow.

  // Says how the file was read, and what in it was skipped.
  void add_notes(DataNotes& notes) const;

 private:
  // For telling a totals row.
  struct Sum {
    double total = 0, peak = 0;

    void add(const Cells& cells, std::size_t rows);
  };

  TableReader(LineReader lines, const ReadOptions& options, const std::vector<std::string>& expected_names,
              int threads);
  void start_column(const SelectedColumn& selected);
  void drop_unlabelled_totals();
  void check_size() const;

  CellClassifier classifier_;
  Layout layout_;
  ColumnNames names_;
  RowReader rows_;
  std::vector<SelectedColumn> selected_;
  BlockReader blocks_;
  std::vector<Sum> sums_;  // Of the rows that have been taken.
  Table table_;
  double memory_bytes_;
};

}  // namespace mlptrain
