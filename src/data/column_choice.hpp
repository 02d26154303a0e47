// Which columns are the targets, and which may be features.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "data/column_names.hpp"

namespace mlptrain {

struct ColumnChoice {
  std::vector<std::string> targets;   // By default the last column that is not ignored.
  std::vector<std::string> features;  // By default all others.
  std::vector<std::string> ignore;
};

struct ChosenColumns {
  std::vector<std::size_t> features, targets;
  std::vector<std::string> ignored;  // "Num (--ignore)"
};

// Throws InputError for an unknown name, or a target that is also a feature or ignored.
ChosenColumns choose_columns(const ColumnNames& names, const ColumnChoice& choice);

}  // namespace mlptrain
