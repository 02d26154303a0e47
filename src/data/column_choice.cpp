#include "data/column_choice.hpp"

#include <fmt/core.h>

#include <set>

#include "data/words.hpp"
#include "mlptrain/error.hpp"

namespace mlptrain {

ChosenColumns choose_columns(const ColumnNames& names, const ColumnChoice& choice) {
  ChosenColumns chosen;
  std::set<std::size_t> ignored;
  for (const std::size_t column : names.find(choice.ignore, "--ignore names")) {
    ignored.insert(column);
    chosen.ignored.push_back(names[column] + " (--ignore)");
  }
  std::vector<std::size_t> others;
  for (std::size_t column = 0; column < names.size(); ++column) {
    if (!ignored.contains(column)) others.push_back(column);
  }
  if (others.empty()) throw InputError("--ignore leaves no column");
  chosen.targets = choice.targets.empty() ? std::vector{others.back()} : names.find(choice.targets, "--target names");
  chosen.features = choice.features.empty() ? others : names.find(choice.features, "--features names");
  for (const std::size_t target : chosen.targets) {
    const bool listed_as_feature = std::erase(chosen.features, target) > 0 && !choice.features.empty();
    if (listed_as_feature || ignored.contains(target)) {
      throw InputError(fmt::format("column {} is the target, so it cannot be in {}; --target chooses another",
                                   quote(names[target]), listed_as_feature ? "--features" : "--ignore"));
    }
  }
  std::erase_if(chosen.features, [&](std::size_t column) { return ignored.contains(column); });
  return chosen;
}

}  // namespace mlptrain
