// Warnings about logs: sessions that the split would cut, and sampling that history would misread.
#pragma once

#include "features/schema.hpp"
#include "table/notes.hpp"

namespace mlptrain {

// Both give the names of columns that look like a session or a unit. In the first, each value has one long run of rows.
// In the second, the values repeat in `train`, but `test` has others; both tables hold the schema's columns.
std::vector<std::string> session_columns(const Table& table, std::size_t targets);
std::vector<std::string> columns_unseen_in(const Table& test, const Table& train, const Schema& schema);

void warn_of_sessions(std::vector<std::string> columns, DataNotes& notes);

void warn_of_shared_groups(const std::vector<std::string>& trained, const std::vector<std::string>& held_out,
                           const std::string& source, DataNotes& notes);

// Returns the median time between the rows of a group. Warns where that is too uneven for spans counted in rows, or is
// not keys.interval, if that is known.
double check_sampling(const Table& table, const KeyColumns& keys, TimeKind kind, DataNotes& notes);

}  // namespace mlptrain
