// Typing columns: what a column of a table is, and what training should take from it.
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "core/dataset.hpp"
#include "data/schema.hpp"
#include "data/table.hpp"

namespace mlptrain {

enum class ColumnType { kNumber, kBoolean, kCategory, kEmpty, kTimestamp, kFreeText };

// A column that is mostly numbers is kNumber, whatever else it holds; require_numbers then finds the rest.
ColumnType type_of(const TableColumn& column);
std::string_view name_of(ColumnType type);

// "row counter" or "timestamp" for a column of numbers that only says where a row stands in the file.
std::optional<std::string_view> position_kind(const TableColumn& column);

// Throws InputError for the first cell that is neither a number nor missing.
void require_numbers(const Table& table, const TableColumn& column, bool allow_booleans);
void require_no_missing(const Table& table, const TableColumn& column, ColumnKind kind);

// Levels, fill, range and scaling, from these rows alone. None where they are all missing.
std::optional<Column> fit_column(const TableColumn& source, ColumnType type, std::span<const RowIndex> rows,
                                 bool standardize);

// A number among text is a level too, spelled the shortest way.
std::string level_text(const TableColumn& column, double cell);

}  // namespace mlptrain
