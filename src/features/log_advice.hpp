// Warnings about logs: a session's name among the features, and sampling that history would misread.
#pragma once

#include "features/schema.hpp"
#include "table/notes.hpp"

namespace mlptrain {

void warn_of_sessions(std::span<const TableColumn> features, DataNotes& notes);

void warn_of_shared_groups(const std::vector<std::string>& trained, const std::vector<std::string>& held_out,
                           const std::string& source, DataNotes& notes);

// Returns the median time between the rows of a group. Warns where that is too uneven for spans counted in rows, or is
// not keys.interval, if that is known.
double check_sampling(const Table& table, const KeyColumns& keys, TimeKind kind, DataNotes& notes);

}  // namespace mlptrain
