// Finding a file's group and time columns.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "csv/layout.hpp"
#include "features/schema.hpp"
#include "table/column_names.hpp"

namespace mlptrain {

// What the user said. It overrides what a model remembers.
struct KeyOptions {
  std::string group;
  bool group_by_file = false;
  std::vector<std::string> time;  // {"none"}, unless a column has that name, means the file's order.
  DateOrder date_order = DateOrder::kUnknown;
};

KeyColumns with_options(KeyColumns keys, const KeyOptions& options);  // Throws InputError for a contradiction.

// Where they are in one file.
struct KeyPlaces {
  std::optional<std::size_t> group;
  std::vector<std::size_t> time;
};

// Throws InputError for a column that the options name and the file lacks. Any other that it lacks gets no place.
KeyPlaces find_keys(const ColumnNames& names, const KeyColumns& keys, const KeyOptions& options);

// The first column of dates, with one of times of day if the dates have none; or else the first clock of any kind.
std::vector<std::size_t> find_timestamp(const Layout& layout, const ColumnNames& names,
                                        const std::vector<std::size_t>& except);

}  // namespace mlptrain
