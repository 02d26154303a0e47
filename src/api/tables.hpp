// From the caller's arrays to Tables. Everything here throws InputError; `label` is "x" or "y".
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "features/training_set.hpp"
#include "mlptrain/mlptrain.hpp"

namespace mlptrain {

TableView columns_of(RowsView rows, const char* label);
std::size_t count_rows(const TableView& table, const char* label);

// Replaces the columns' names with `names`, if any are given, and names the rest by position.
TableView with_names(TableView table, const std::vector<std::string>& names, const char* label);

// The columns with these names, in this order.
TableView select_columns(const TableView& table, const std::vector<std::string>& names);

Table copy_rows(const TableView& table, std::size_t first, std::size_t count);

// Gives the table the cells of those key columns that x has.
void copy_keys(const TableView& x, const KeyColumns& keys, Table& table);

TrainingTable training_table(const TableView& x, const TableView& y, const LogOptions& log);

}  // namespace mlptrain
