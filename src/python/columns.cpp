#include "python/columns.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <set>
#include <tuple>

#include "mlptrain/error.hpp"
#include "table/column_names.hpp"
#include "table/column_type.hpp"
#include "table/words.hpp"

namespace mlptrain::python {
namespace {

bool is_time(const TableColumn& column) { return !column.verbatim.empty(); }
std::int64_t length_of(const TableColumn& column) {
  return static_cast<std::int64_t>(column.cells.size() + column.verbatim.size());
}

std::string text_at(const TableColumn& column, std::size_t row) {
  return is_time(column) ? std::string(column.verbatim[row]) : level_text(column, column.cells[row]);
}

template <class Number>
Number unaligned(const std::byte* at) {
  Number value;
  std::memcpy(&value, at, sizeof value);
  return value;
}

void blank_codes(TableColumn& column, const CellClassifier& classifier) {
  for (std::size_t row = 0; row < column.cells.size(); ++row) {
    double& cell = column.cells[row];
    const CellKind kind = std::isnan(cell) ? column.words[word_of(cell)].kind : CellKind::kNumber;
    if (!(std::isnan(cell) ? classifier.is_missing_word(column.words[word_of(cell)].text)
                           : classifier.is_missing_code(cell)))
      continue;
    cell = word_cell(0);
    --column.seen(kind).count;
    ++column.seen(CellKind::kMissing).count;
  }
}

void blank_codes(Table& table, const std::vector<std::string>& na) {
  if (na.empty()) return;
  for (TableColumn& column : table.columns) blank_codes(column, CellClassifier(na));
}

}  // namespace

ColumnWriter::ColumnWriter(std::string name, const CellClassifier& classifier)
    : builder_(classifier, ColumnBuilder::Mode::kLevels) {
  column_.name = std::move(name);
}

void ColumnWriter::add_number(double value) {
  if (!std::isfinite(value)) return add_text("");
  column_.cells.push_back(value);
  ++column_.seen(CellKind::kNumber).count;
}

void ColumnWriter::add_text(std::string_view text) { builder_.append(trim(text), length_of(column_) + 1, column_); }

TableColumn ColumnWriter::finish() && {
  builder_.finish('.', column_);
  return std::move(column_);
}

double widen_half(std::uint16_t bits) {
  const int exponent = bits >> 10 & 31, fraction = bits & 1023;
  if (exponent == 31) return NAN;
  return std::ldexp(exponent == 0 ? fraction : 1024 + fraction, std::max(exponent, 1) - 25) *
         (bits >> 15 != 0 ? -1 : 1);
}

void Columns::add_array(std::string name, const std::byte* first, std::size_t rows, std::ptrdiff_t stride, char type) {
  ColumnWriter column(std::move(name), classifier_);
  for (std::ptrdiff_t row = 0; std::cmp_less(row, rows); ++row) {
    const std::byte* at = first + row * stride;
    column.add_number(type == 'd'   ? unaligned<double>(at)
                      : type == 'f' ? unaligned<float>(at)
                      : type == 'e' ? widen_half(unaligned<std::uint16_t>(at))
                                    : static_cast<double>(unaligned<long double>(at)));
  }
  columns_.push_back(std::move(column).finish());
}

void Columns::add_texts(std::string name, const std::vector<std::string>& cells, bool are_times) {
  ColumnWriter column(std::move(name), classifier_);
  for (const std::string& cell : cells) are_times ? column.add_time(cell) : column.add_text(cell);
  columns_.push_back(std::move(column).finish());
}

std::vector<std::string> Columns::names() const {
  std::vector<std::string> names(columns_.size());
  std::ranges::transform(columns_, names.begin(), &TableColumn::name);
  return names;
}

void Columns::rename(const std::vector<std::string>& names) {
  for (std::size_t i = 0; i < std::min(names.size(), columns_.size()); ++i) columns_[i].name = names[i];
}

std::int64_t Columns::rows(const char* label) const {
  if (columns_.empty()) throw InputError(fmt::format("{} has no columns", label));
  const std::int64_t count = length_of(columns_.front());
  for (const TableColumn& column : columns_) {
    if (length_of(column) == count) continue;
    throw InputError(fmt::format("{} has {}, but {} has {}", label, counted(count, "row"), quote(column.name),
                                 count_text(length_of(column))));
  }
  if (count == 0 || count > INT32_MAX)
    throw InputError(fmt::format("{} has {} rows; it needs 1 to 2,147,483,647", label, count));
  return count;
}

void Columns::copy_keys(const KeyColumns& keys, Table& table) const {
  const ColumnNames known(names(), "X", "a table");
  const auto copy = [&](const std::vector<std::string>& wanted, TextCells& cells) {
    if (wanted.empty() || !std::ranges::all_of(wanted, [&](const std::string& name) { return known.has(name); }))
      return;
    const std::vector<std::size_t> at = known.find(wanted, "the model needs");
    for (std::int64_t row = 0; row < table.rows; ++row) {
      cells.push_back(
          joined_cells(text_at(columns_[at.front()], row), at.size() > 1 ? text_at(columns_[at.back()], row) : ""));
    }
  };
  if (!keys.group.empty()) copy({keys.group}, table.group_cells);
  copy(!keys.time.empty() && known.has(keys.time_name()) ? std::vector{keys.time_name()} : keys.time, table.time_cells);
}

void Columns::move_targets(Table& table) {
  if (rows("y") != table.rows) {
    throw InputError(fmt::format("X has {}, but y has {}", counted(table.rows, "row"), count_text(rows("y"))));
  }
  for (TableColumn& column : columns_) {
    if (is_time(column))
      throw InputError(fmt::format("y: column {} holds times, and a target must be numbers", quote(column.name)));
    table.columns.push_back(std::move(column));
  }
}

TrainingTable Columns::training_table(Columns& targets, KeyColumns keys, const std::vector<std::string>& na) {
  const ColumnNames known(names(), "X", "a table");
  if (keys.time == std::vector<std::string>{"none"} && !known.has("none")) {
    keys.time.clear();
  } else if (const auto first = std::ranges::find_if(columns_, is_time); keys.time.empty() && first != columns_.end()) {
    keys.time = {first->name};
    keys.time_was_found = true;
  }
  std::vector<std::size_t> key_columns = known.find(keys.time, "`time` names");
  if (!keys.group.empty()) key_columns.push_back(known.find({keys.group}, "`group` names").front());
  Table table = {"X", 0, rows("X"), {}};
  copy_keys(keys, table);
  std::multiset<std::string> all_names;
  for (const Columns* each : {this, &targets})
    std::ranges::copy(each->names(), std::inserter(all_names, all_names.end()));
  for (std::size_t i = 0; i < columns_.size(); ++i) {
    if (is_time(columns_[i]) || std::ranges::count(key_columns, i) > 0) continue;
    if (all_names.count(columns_[i].name) > 1) {
      throw InputError(fmt::format("two columns of X and y have the name {}", quote(columns_[i].name)));
    }
    table.columns.push_back(std::move(columns_[i]));
  }
  if (table.columns.empty()) throw InputError("X has no column that can be a feature");
  targets.move_targets(table);
  blank_codes(table, na);
  return {std::move(table), {.targets = targets.columns_.size(), .features_chosen = true}, {}, {}, std::move(keys)};
}

Table Columns::model_table(const Schema& schema, Columns* targets, DataNotes& notes) {
  const ColumnNames known(names(), "X", "a table");
  Table table = {"X", 0, rows("X"), {}};
  copy_keys(schema.keys, table);
  if (schema.has_calendar() && table.time_cells.empty())
    std::ignore = known.find(schema.keys.time, "the model's calendar needs");
  if (schema.has_history() && schema.keys.has_groups() && table.group_cells.empty() && !schema.keys.group_by_file) {
    notes.warnings.emplace_back(
        "The model was trained on groups, and X is taken as a single one. Give `groups` if it holds several.");
  }
  for (const std::size_t i : known.find(names_of(schema.features), "the model needs")) {
    if (is_time(columns_[i]))
      throw InputError(
          fmt::format("X: column {} holds times, and the model needs a feature there", quote(columns_[i].name)));
    table.columns.push_back(std::move(columns_[i]));
  }
  if (targets != nullptr) targets->move_targets(table);
  if (targets != nullptr && targets->columns_.size() != schema.targets.size()) {
    throw InputError(fmt::format("y has {}, and the model predicts {}",
                                 counted(std::ssize(targets->columns_), "column"), schema.targets.size()));
  }
  blank_codes(table, schema.na);
  return table;
}

}  // namespace mlptrain::python
