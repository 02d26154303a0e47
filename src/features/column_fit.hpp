// What a model takes from one column: its levels, fill, range and scaling.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/dataset.hpp"
#include "features/schema.hpp"
#include "features/schema_fit.hpp"
#include "table/column_type.hpp"
#include "table/table.hpp"

namespace mlptrain {

// The level that a category's missing cells get where they are common. No other level can be spelled so.
constexpr std::string_view missing_level(bool exact_levels) { return exact_levels ? "" : "NA"; }

// From these rows alone. None where they are all missing.
std::optional<Column> fit_feature(const TableColumn& source, ColumnType type, std::span<const RowIndex> rows,
                                  const SchemaOptions& options);
Column fit_target(const TableColumn& source, std::span<const RowIndex> rows, const SchemaOptions& options);

// True also where only round-off makes its numbers differ.
bool is_constant(const Column& column, const TableColumn& source, ColumnRules rules);

// The spellings that count as one level, unless levels are exact: "\"mW\" and \"MW\"".
std::vector<std::string> merged_spellings(const Column& column, const TableColumn& source);

}  // namespace mlptrain
