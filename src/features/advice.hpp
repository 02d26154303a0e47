// Warnings about data that will train, but may not mean what its owner thinks.
#pragma once

#include "features/schema.hpp"
#include "table/notes.hpp"

namespace mlptrain {

// In each function, the table holds the schema's features and then its targets, and `rows` are those in use.

// Warns of stray values, mostly missing columns, a constant target, and a feature that nearly equals a target.
void warn_of_columns(const Table& table, const Schema& schema, std::span<const RowIndex> rows, int threads,
                     DataNotes& notes);

// Warns of test rows whose inputs and targets are those of a training row.
void warn_of_repeats(const Dataset& data, std::span<const RowIndex> train, std::span<const RowIndex> test, int threads,
                     DataNotes& notes);

}  // namespace mlptrain
