// Typing columns: what a column of a table is.
#pragma once

#include <cmath>
#include <cstddef>
#include <string>
#include <string_view>

#include "table/table.hpp"

namespace mlptrain {

inline constexpr int kMaxLevels = 32;  // Up to so many levels get an input each.

enum class ColumnType { kNumber, kBoolean, kCategory, kEmpty, kTimestamp, kFreeText };

// A column that is mostly numbers is kNumber, whatever else it holds; require_numbers then finds the rest.
ColumnType type_of(const TableColumn& column);
bool has_many_levels(const TableColumn& column);  // More than kMaxLevels.
std::string_view name_of(ColumnType type);

// Throws InputError for the first cell that is neither a number nor missing.
void require_numbers(const Table& table, const TableColumn& column, bool allow_booleans);
void require_no_missing(const Table& table, const TableColumn& column, const std::vector<std::string>& levels,
                        bool is_category, bool exact_levels);

// Throws InputError for a value that is too large to compute with.
[[noreturn]] void refuse_value(const Table& table, std::string_view column, RowIndex row, double value);

// With exact levels, a marker such as "NA" is a level like any other.
bool is_missing_level(const TableColumn& column, double cell, bool exact_levels);

template <class Test>
bool all_numbers(const TableColumn& column, const Test& test) {
  for (std::size_t row = 0; row < column.cells.size(); ++row) {
    if (!std::isnan(column.cells[row]) && !test(column.cells[row])) return false;
  }
  return true;
}

bool all_whole(const TableColumn& column);

// A number among text is a level too, spelled the shortest way.
std::string level_text(const TableColumn& column, double cell);

}  // namespace mlptrain
