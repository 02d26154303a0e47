#include "features/schema.hpp"

#include <algorithm>

#include "features/transform.hpp"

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

std::pair<double, double> widened_range(const Column& column, double margin) {
  const double beyond = margin * column.max - margin * column.min;
  return {column.min - beyond, column.max + beyond};
}

std::pair<double, double> remembered_range(const Column& column) {
  constexpr double kMargin = 3;
  return column.min < column.max ? widened_range(column, kMargin) : std::pair(-HUGE_VAL, HUGE_VAL);
}

TimeUse time_use_of(const Schema& schema) {
  if (schema.has_calendar()) return knows_dates(schema.transforms.back()) ? TimeUse::kDates : TimeUse::kCalendar;
  return schema.has_history() ? TimeUse::kOrder : TimeUse::kLabels;
}

void Schema::add_feature(Column column) {
  for (const TransformKind* kind : transform_kinds()) {
    const std::span<const Scaling> own = kind->own_inputs(column);
    add({kind, features.size(), kind->own_parameters(column), {own.begin(), own.end()}});
  }
  features.push_back(std::move(column));
}

void Schema::add(Transform transform) {
  const auto place = std::ranges::upper_bound(transforms, transform.source, {}, &Transform::source);
  if (!transform.scaling.empty()) transforms.insert(place, std::move(transform));
}

std::string Schema::name_of_source(const Transform& transform) const {
  return transform.source == kTimeSource ? keys.time_name() : column(transform.source).name;
}

bool Schema::has_feedback() const { return std::ranges::count(transforms, &kFeedback, &Transform::kind) > 0; }
bool Schema::has_measured_inputs() const { return std::ranges::count(transforms, &kMeasured, &Transform::kind) > 0; }

bool Schema::follows_rows() const { return has_history() || std::ranges::any_of(features, &Column::is_held); }

int Schema::inputs() const {
  std::size_t count = 0;
  for (const Transform& each : transforms) count += each.scaling.size();
  return static_cast<int>(count);
}

std::vector<std::string> Schema::input_names() const {
  std::vector<std::string> names;
  for (const Transform& each : transforms) {
    for (std::size_t i = 0; i < each.scaling.size(); ++i) names.push_back(each.kind->input(*this, each, i).name);
  }
  return names;
}

std::vector<Scaling> Schema::input_scalings() const {
  std::vector<Scaling> scalings;
  for (const Transform& each : transforms) scalings.insert(scalings.end(), each.scaling.begin(), each.scaling.end());
  return scalings;
}

std::vector<InputSource> Schema::sources() const {
  std::vector<InputSource> list;
  for (std::size_t i = 0, input = 0; i < transforms.size(); input += transforms[i++].scaling.size()) {
    if (reads_target(transforms[i])) continue;
    if (i == 0 || transforms[i].source != transforms[i - 1].source)
      list.push_back({name_of_source(transforms[i]), input, 0});
    list.back().inputs += transforms[i].scaling.size();
  }
  return list;
}

std::size_t Schema::state_size() const {
  std::size_t size = 0;
  for (const Transform& each : transforms) size += each.kind->state_size(each);
  return size;
}

}  // namespace mlptrain
