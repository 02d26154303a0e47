// A caller's columns, each read once into the form that a Table holds.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "features/training_set.hpp"
#include "table/column_builder.hpp"
#include "table/table.hpp"

namespace mlptrain::python {

// Text means what it would in a CSV file. Timestamps are kept as text, in the column's `verbatim`.
class ColumnWriter {
 public:
  ColumnWriter(std::string name, const CellClassifier& classifier);

  void add_number(double value);  // One that is not finite is missing.
  void add_text(std::string_view text);
  void add_time(std::string_view text) { column_.verbatim.push_back(text); }
  [[nodiscard]] const std::string& name() const { return column_.name; }
  TableColumn finish() &&;

 private:
  ColumnBuilder builder_;
  TableColumn column_;
};

double widen_half(std::uint16_t bits);

// The functions that make tables move the cells out. All throw InputError.
class Columns {
 public:
  // `type` is NumPy's code for a floating-point type, and `stride` counts bytes.
  void add_array(std::string name, const std::byte* first, std::size_t rows, std::ptrdiff_t stride, char type);
  void add_texts(std::string name, const std::vector<std::string>& cells, bool are_times);

  // Reads an ArrowArrayStream: a table, or one column with this name. `utc_offset` gives a time zone's, in seconds.
  using UtcOffset = std::function<std::int64_t(const std::string& zone, std::int64_t seconds)>;
  void add_stream(const std::string& name, void* stream, const UtcOffset& utc_offset);

  [[nodiscard]] std::vector<std::string> names() const;
  void rename(const std::vector<std::string>& names);
  [[nodiscard]] std::int64_t rows(const char* label) const;

  // Columns of timestamps are never features, and the first is the time unless `keys` names another.
  TrainingTable training_table(Columns& targets, KeyColumns keys, const std::vector<std::string>& na);

  // The schema's features, any targets, and those key columns that there are.
  Table model_table(const Schema& schema, Columns* targets, DataNotes& notes);

 private:
  void copy_keys(const KeyColumns& keys, Table& table) const;
  void move_targets(Table& table);

  CellClassifier classifier_{{}};
  std::vector<TableColumn> columns_;
};

}  // namespace mlptrain::python
