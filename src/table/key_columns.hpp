// Finding a source's group and time columns.
#pragma once

#include <string>
#include <vector>

#include "table/keys.hpp"
#include "table/source.hpp"

namespace mlptrain {

// What the user said of the groups and the time. It overrides what a model remembers.
struct KeyOptions {
  std::string group;
  bool group_by_file = false;
  std::vector<std::string> time;  // {"none"}, unless a column has that name, means the rows' own order.
  DateOrder date_order = DateOrder::kUnknown;
  std::string zone = {};
  bool earlier_rules = false;  // See KeyColumns.
};

KeyColumns with_options(KeyColumns keys, const KeyOptions& options);  // Throws InputError for a contradiction.

// Throws InputError for a missing column that the options name, or that a calendar needs. Any other missing column
// gets no place.
KeyPlaces find_keys(const ColumnNames& names, const KeyColumns& keys, const KeyOptions& options,
                    bool has_calendar = false);

// The column of dates that most looks like a clock, with one of times of day if the dates have none; or a clock of
// numbers that those dates contradict; or else the first clock of any other kind. For `earlier_rules`, see KeyColumns.
std::vector<std::size_t> find_timestamp(const TableSource& source, const std::vector<std::size_t>& except,
                                        bool earlier_rules = false);

}  // namespace mlptrain
