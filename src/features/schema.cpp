#include "features/schema.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace mlptrain {

std::vector<std::string> names_of(const std::vector<Column>& columns) {
  std::vector<std::string> names(columns.size());
  std::ranges::transform(columns, names.begin(), &Column::name);
  return names;
}

std::vector<std::string> usual_layout(const Schema& schema) {
  std::vector<std::string> names = names_of(schema.features);
  for (const Column& target : schema.targets) names.push_back(target.name);
  return names;
}

double spread_of(const Column& column) {
  const Scaling& scaling = column.scaling.front();
  const bool standardized = scaling.offset != 0 || scaling.scale != 1;
  return standardized || column.max == column.min ? scaling.scale : (column.max - column.min) / 4;
}

TimeUse time_use_of(const Schema& schema) {
  if (schema.has_calendar()) return TimeUse::kCalendar;
  return schema.has_history() ? TimeUse::kOrder : TimeUse::kLabels;
}

std::vector<std::string> Calendar::input_names() const {
  std::vector<std::string> names;
  if (time_of_day) names.insert(names.end(), {"day_sin", "day_cos", "half_day_sin", "half_day_cos"});
  if (weekday) names.insert(names.end(), {"mon", "tue", "wed", "thu", "fri", "sat", "sun"});
  if (season) names.insert(names.end(), {"year_sin", "year_cos"});
  return names;
}

int Schema::inputs() const {
  std::size_t count = calendar.input_names().size();
  for (const Column& column : features) count += column.scaling.size();
  return static_cast<int>(count);
}

std::vector<std::string> Schema::input_names() const {
  std::vector<std::string> names;
  for (const Column& column : features) {
    if (column.kind != ColumnKind::kCategory) names.push_back(column.name);
    for (const std::string& level : column.levels) names.push_back(column.name + "=" + level);
    for (const int span : column.spans) names.push_back(fmt::format("{}_ewm{}", column.name, span));
    for (const int lag : column.lags) names.push_back(fmt::format("{}_lag{}", column.name, lag));
  }
  for (const std::string& part : calendar.input_names()) names.push_back(keys.time_name() + "_" + part);
  return names;
}

std::vector<Scaling> Schema::input_scalings() const {
  std::vector<Scaling> scalings;
  for (const Column& column : features) scalings.insert(scalings.end(), column.scaling.begin(), column.scaling.end());
  scalings.resize(inputs());
  return scalings;
}

std::vector<InputSource> Schema::sources() const {
  std::vector<InputSource> list;
  std::size_t first = 0;
  for (const Column& column : features) {
    list.push_back({column.name, first, column.scaling.size()});
    first += column.scaling.size();
  }
  if (has_calendar()) list.push_back({keys.time_name(), first, inputs() - first});
  return list;
}

bool Schema::has_history() const {
  return std::ranges::any_of(features, [](const Column& column) { return column.history_inputs() > 0; });
}

}  // namespace mlptrain
