// From a file to a Table, whole or a part at a time.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "csv/block_reader.hpp"
#include "csv/layout.hpp"
#include "csv/row_reader.hpp"
#include "csv/totals.hpp"
#include "table/column_builder.hpp"
#include "table/source.hpp"

namespace mlptrain {

class TableReader final : public TableSource {
 public:
  TableReader(LineReader lines, const ReadOptions& options, const Expectation& expected, int threads);
  TableReader(const TableReader&) = delete;
  TableReader& operator=(const TableReader&) = delete;

  [[nodiscard]] const std::string& name() const override { return table_.name; }
  [[nodiscard]] const ColumnNames& names() const override { return names_; }
  [[nodiscard]] bool has_header() const override { return layout_.header_line > 0; }
  [[nodiscard]] std::size_t spare_columns() const override { return layout_.spare_columns; }
  [[nodiscard]] std::vector<std::string> sample(std::size_t column) const override;

  void select(const Selection& selection) override;
  Table read(std::int64_t most_rows) override;  // It also throws where the rows would not fit in memory.
  const Table* peek(std::int64_t rows) override;
  [[nodiscard]] bool finished() const override { return blocks_.finished(); }

  [[nodiscard]] std::int64_t rows_read() const override { return table_.first_row; }
  [[nodiscard]] DataNotes notes() const override;

 private:
  void start_column(const SelectedColumn& selected);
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
  Selection selection_;
  BlockReader blocks_;
  bool keeps_totals_, is_for_model_;
  ColumnSums sums_;
  std::string totals_warning_;
  Table table_;
  int threads_;
  double memory_bytes_;
};

}  // namespace mlptrain
