#include "model/schema_json.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "features/transform.hpp"

namespace mlptrain {

constexpr auto kUnknownKind = static_cast<ColumnKind>(3);  // Any other name is read as this.
// clang-format off
NLOHMANN_JSON_SERIALIZE_ENUM(ColumnKind, {{kUnknownKind, nullptr}, {ColumnKind::kNumber, "number"},
                                          {ColumnKind::kBoolean, "boolean"}, {ColumnKind::kCategory, "category"}})
// clang-format on
void to_json(Json& json, DateOrder order) { json = kDateOrderNames.at(static_cast<std::size_t>(order)); }
void from_json(const Json& json, DateOrder& order) { order = date_order_named(json.get<std::string>()); }
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Scaling, offset, scale)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Column, name, kind, levels, fill, min, max, scaling)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(KeyColumns, group, group_by_file, time, time_was_found, date_order, interval)

namespace {

// The scaling of a feature's transform follows that of its column. A transform of the time has none.
void store(const Transform& transform, Json& json) {
  const auto [key, reads_time, switches] = transform.kind->stored_form();
  if (key == nullptr) return;
  Json& owner = reads_time ? json : json["features"][transform.source];
  for (std::size_t i = 0; !reads_time && i < transform.scaling.size(); ++i) owner["scaling"] += transform.scaling[i];
  for (std::size_t i = 0; const double value : transform.parameters) {
    const bool is_count = value >= 1 && value <= INT32_MAX && value == std::floor(value);
    if (switches.empty()) owner[key] += is_count ? Json(static_cast<int>(value)) : Json(value);
    if (!switches.empty()) owner[key][switches[i++]] = value != 0;
  }
}

[[noreturn]] void refuse_column(const Column& column) {
  throw InputError(fmt::format("the description of column \"{}\" is not valid", column.name));
}

// Adds the transforms that `owner` holds for a source. Together they must use up `scaling`.
void load_transforms(const Json& owner, std::size_t source, std::span<const Scaling> scaling, Schema& schema) {
  for (const TransformKind* kind : transform_kinds()) {
    const auto [key, reads_time, switches] = kind->stored_form();
    if (key == nullptr || reads_time != (source == kTimeSource) || !owner.contains(key)) continue;
    Transform transform = {kind, source, {}, {}};
    if (switches.empty()) owner.at(key).get_to(transform.parameters);
    for (const char* name : switches) transform.parameters.push_back(owner.at(key).at(name).get<bool>());
    transform.scaling.resize(kind->count_inputs(schema, transform));
    if (!reads_time) {
      if (transform.scaling.size() > scaling.size()) refuse_column(schema.features[source]);
      std::copy_n(scaling.begin(), transform.scaling.size(), transform.scaling.begin());
      scaling = scaling.subspan(transform.scaling.size());
    }
    schema.add(std::move(transform));
  }
  if (!scaling.empty()) refuse_column(schema.features[source]);
}

// The scaling of the inputs that follow the column's own goes to `further`.
Column column_from_json(const Json& json, std::vector<Scaling>& further) {
  auto column = json.get<Column>();
  const bool category = column.kind == ColumnKind::kCategory;
  const std::size_t levels = column.levels.size(), own = levels + (category ? 0 : 1);
  const bool fill_is_level =
      column.fill >= 0 && column.fill < static_cast<double>(levels) && column.fill == std::floor(column.fill);
  if (column.kind == kUnknownKind || levels > kMaxLevels || column.scaling.size() < own ||
      (category && !fill_is_level) || column.min > column.max ||
      std::ranges::any_of(column.scaling, [](const Scaling& each) { return each.scale <= 0; }))
    refuse_column(column);
  further.assign(column.scaling.begin() + static_cast<std::ptrdiff_t>(own), column.scaling.end());
  column.scaling.resize(own);
  return column;
}

Json json_of(const TextFormat& format) {
  Json json = {{"delimiter", std::string(1, format.delimiter)},
               {"decimal", format.decimal_mark == kUnknownMark ? "" : std::string(1, format.decimal_mark)},
               {"encoding", format.encoding},
               {"columns", format.columns},
               {"header", format.header}};
  if (!format.layout.empty()) json["layout"] = format.layout;
  return json;
}

TextFormat text_format_of(const Json& json) {
  const auto delimiter = json.at("delimiter").get<std::string>(), decimal = json.at("decimal").get<std::string>();
  if (delimiter.size() != 1 || !(decimal.empty() || decimal == "." || decimal == ",")) {
    throw InputError("its delimiter or decimal mark is not valid");
  }
  return {delimiter[0],
          decimal.empty() ? kUnknownMark : decimal[0],
          json.at("encoding").get<std::string>(),
          json.at("columns").get<std::vector<std::string>>(),
          json.at("header").get<std::vector<std::string>>(),
          json.value("layout", std::vector<std::string>())};
}

}  // namespace

Json schema_fields(const Schema& schema) {
  Json json = {{"features", schema.features}, {"targets", schema.targets}, {"na", schema.na}};
  if (schema.exact_levels) json["exact_levels"] = true;
  if (schema.text_format != TextFormat()) json["text_format"] = json_of(schema.text_format);
  if (schema.keys != KeyColumns()) json["keys"] = schema.keys;
  for (const Transform& transform : schema.transforms) store(transform, json);
  return json;
}

Schema schema_of(const Json& json) {
  Schema schema;
  schema.na = json.value("na", schema.na);
  schema.exact_levels = json.value("exact_levels", false);
  if (json.contains("text_format")) schema.text_format = text_format_of(json.at("text_format"));
  schema.keys = json.value("keys", KeyColumns());
  if (schema.keys.time.size() > 2) throw InputError("its time column is not valid");
  std::vector<Scaling> further;
  for (const Json& column : json_list(json, "features")) {
    schema.add_feature(column_from_json(column, further));
    load_transforms(column, schema.features.size() - 1, further, schema);
  }
  load_transforms(json, kTimeSource, {}, schema);
  for (const Json& column : json_list(json, "targets")) {
    schema.targets.push_back(column_from_json(column, further));
    if (!further.empty() || !schema.targets.back().levels.empty())
      throw InputError("a target is described as text, or as having history");
  }
  if (schema.features.empty() || schema.targets.empty()) throw InputError("it describes no features or no target");
  return schema;
}

}  // namespace mlptrain
