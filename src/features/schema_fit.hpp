// Choosing a model's columns from a table, and fitting them to the training rows.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "core/dataset.hpp"
#include "features/schema.hpp"
#include "table/column_type.hpp"
#include "table/table.hpp"

namespace mlptrain {

// Throws InputError unless the table's last `targets` columns are numbers.
void require_numeric_targets(const Table& table, std::size_t targets);

// Throws InputError where the table's first rows already show far more inputs than a model can have.
void refuse_too_wide(const Table& table, std::size_t targets);

struct SchemaOptions {
  std::size_t targets = 0;       // The table's last columns.
  bool features_chosen = false;  // By the user, so that none is left out.
  bool standardize = true;
  int threads = 1;
  std::vector<std::string> included = {};  // Columns that are not left out, by their names in the table.
  bool exact_levels = false;
  ColumnRules rules = ColumnRules::kCurrent;
};

struct SchemaFit {
  Schema schema;
  std::vector<std::string> left_out;  // "Num (row counter)"
  std::vector<std::string> warnings;
  bool has_timestamp = false;
};

// Removes from the table the columns that it leaves out. Throws InputError.
SchemaFit fit_schema(Table& table, std::span<const RowIndex> train_rows, const SchemaOptions& options);

}  // namespace mlptrain
