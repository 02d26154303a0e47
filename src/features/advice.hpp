// Warnings about data that will train, but may not mean what its owner thinks.
#pragma once

#include <span>

#include "core/dataset.hpp"
#include "features/schema.hpp"
#include "features/training_set.hpp"
#include "table/table.hpp"

namespace mlptrain {

// In each, the table holds the schema's features and then its targets, and `rows` are those in use.

// Codes such as -99999, columns that are mostly missing, a constant target, a feature that nearly equals a target.
void warn_of_columns(const Table& table, const Schema& schema, std::span<const RowIndex> rows, int threads,
                     DataNotes& notes);

// Whether the rows resemble their neighbours, which a random split puts on both sides.
bool seems_in_time_order(const Table& table, const Schema& schema, std::span<const RowIndex> rows, bool has_timestamp);

// Test rows whose inputs and targets are those of a training row.
void warn_of_repeats(const Dataset& data, std::span<const RowIndex> train, std::span<const RowIndex> test, int threads,
                     DataNotes& notes);

}  // namespace mlptrain
