#include "api/tables.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <limits>
#include <utility>

#include "table/column_builder.hpp"
#include "table/column_names.hpp"
#include "table/words.hpp"

namespace mlptrain {
namespace {

using Text = std::span<const std::string>;

std::size_t length(Text values) { return values.size(); }

template <class Number>
std::size_t length(const Strided<Number>& values) {
  return values.rows;
}

TableColumn copy_cells(const std::string& name, Text values, std::size_t first, std::size_t count) {
  return text_column(name, values.subspan(first, count));
}

template <class Number>
TableColumn copy_cells(const std::string& name, const Strided<Number>& values, std::size_t first, std::size_t count) {
  return number_column(name, values.data + static_cast<std::ptrdiff_t>(first) * values.stride, count, values.stride);
}

std::string cell_text(Text values, std::size_t row) { return std::string(trim(values[row])); }

template <class Number>
std::string cell_text(const Strided<Number>& values, std::size_t row) {
  const Number value = values.data[static_cast<std::ptrdiff_t>(row) * values.stride];
  return std::isfinite(value) ? fmt::format("{}", value) : "";
}

ColumnNames names_in(const TableView& table) {
  std::vector<std::string> header;
  for (const ColumnView& column : table) header.push_back(column.name);
  return {header, "x", "a table"};
}

}  // namespace

TableView columns_of(RowsView rows, const char* label) {
  const auto& [values, columns] = rows;
  if (columns == 0 || values.size() % columns != 0) {
    throw InputError(fmt::format("{} holds {} values, which are not whole rows of {}", label, values.size(), columns));
  }
  return matrix_view(values.data(), values.size() / columns, columns, static_cast<std::ptrdiff_t>(columns), 1);
}

std::size_t count_rows(const TableView& table, const char* label) {
  if (table.empty()) throw InputError(fmt::format("{} has no columns", label));
  const auto rows = [&](std::size_t i) {
    return std::visit([](const auto& each) { return length(each); }, table[i].values);
  };
  for (std::size_t i = 1; i < table.size(); ++i) {
    if (rows(i) == rows(0)) continue;
    throw InputError(fmt::format(R"(in {}, column "{}" has {} rows and column "{}" has {})", label, table[0].name,
                                 rows(0), table[i].name, rows(i)));
  }
  return rows(0);
}

TableView with_names(TableView table, const std::vector<std::string>& names, const char* label) {
  if (!names.empty() && names.size() != table.size()) {
    throw InputError(
        fmt::format("{} has {} columns, but {} names were given for them", label, table.size(), names.size()));
  }
  for (std::size_t i = 0; i < table.size(); ++i) {
    if (!names.empty()) table[i].name = names[i];
    if (table[i].name.empty()) table[i].name = label + std::to_string(i + 1);
  }
  return table;
}

TableView select_columns(const TableView& table, const std::vector<std::string>& names) {
  TableView selected;
  for (const std::size_t i : names_in(table).find(names, "the model needs")) selected.push_back(table[i]);
  return selected;
}

Table copy_rows(const TableView& table, std::size_t first, std::size_t count) {
  Table copy = {"the data", static_cast<std::int64_t>(first), static_cast<std::int64_t>(count), {}};
  for (const ColumnView& column : table) {
    copy.columns.push_back(
        std::visit([&](const auto& values) { return copy_cells(column.name, values, first, count); }, column.values));
  }
  return copy;
}

void copy_keys(const TableView& x, const KeyColumns& keys, Table& table) {
  const ColumnNames names = names_in(x);
  const auto copy = [&](const std::vector<std::string>& wanted, TextCells& cells) {
    if (wanted.empty() || !std::ranges::all_of(wanted, [&](const std::string& name) { return names.has(name); }))
      return;
    const TableView columns = select_columns(x, wanted);
    for (std::int64_t row = 0; row < table.rows; ++row) {
      const auto text = [&](const auto& values) { return cell_text(values, row); };
      cells.push_back(joined_cells(std::visit(text, columns.front().values),
                                   columns.size() > 1 ? std::visit(text, columns.back().values) : ""));
    }
  };
  copy({keys.group}, table.group_cells);
  copy(names.has(keys.time_name()) ? std::vector{keys.time_name()} : keys.time, table.time_cells);
}

TrainingTable training_table(const TableView& x, const TableView& y, const LogOptions& log) {
  const std::size_t rows = count_rows(x, "x");
  if (rows != count_rows(y, "y") || rows == 0) {
    throw InputError(
        fmt::format("x has {} rows and y has {}; they need the same number, and not 0", rows, count_rows(y, "y")));
  }
  if (rows > std::numeric_limits<RowIndex>::max()) throw InputError("the data has more than 2,147,483,647 rows");
  KeyColumns keys;
  keys.group = log.group;
  if (!log.time.empty()) keys.time = {log.time};
  std::vector<std::string> key_names = keys.time;
  if (!log.group.empty()) key_names.push_back(log.group);
  const std::vector<std::size_t> key_columns = names_in(x).find(key_names, "the options name");
  TableView columns;
  for (std::size_t i = 0; i < x.size(); ++i) {
    if (std::ranges::count(key_columns, i) == 0) columns.push_back(x[i]);
  }
  columns.insert(columns.end(), y.begin(), y.end());
  TrainingTable source = {copy_rows(columns, 0, rows), {.targets = y.size(), .features_chosen = true}, {}, {}, keys};
  copy_keys(x, keys, source.table);
  return source;
}

}  // namespace mlptrain
