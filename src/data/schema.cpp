#include "data/schema.hpp"

namespace mlptrain {

int Schema::inputs() const {
  std::size_t count = 0;
  for (const Column& column : features) count += column.scaling.size();
  return static_cast<int>(count);
}

std::vector<std::string> Schema::input_names() const {
  std::vector<std::string> names;
  for (const Column& column : features) {
    if (column.kind != ColumnKind::kCategory) names.push_back(column.name);
    for (const std::string& level : column.levels) names.push_back(column.name + "=" + level);
  }
  return names;
}

}  // namespace mlptrain
