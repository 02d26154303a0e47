#include "model/schema_json.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>

namespace mlptrain {
namespace {

constexpr std::array<std::string_view, 3> kKindNames = {"number", "boolean", "category"};

Json columns_to_json(const std::vector<Column>& columns) {
  Json list = Json::array();
  for (const Column& column : columns) {
    Json scaling = Json::array();
    for (const Scaling& input : column.scaling) scaling.push_back({{"offset", input.offset}, {"scale", input.scale}});
    list.push_back({{"name", column.name},
                    {"kind", kKindNames.at(static_cast<std::size_t>(column.kind))},
                    {"levels", column.levels},
                    {"fill", column.fill},
                    {"min", column.min},
                    {"max", column.max},
                    {"scaling", std::move(scaling)}});
    if (!column.spans.empty()) list.back()["spans"] = column.spans;
    if (!column.lags.empty()) list.back()["lags"] = column.lags;
  }
  return list;
}

std::vector<int> ascending_counts(const Json& column, const char* key, int most) {
  std::vector<int> counts;
  if (!column.contains(key)) return counts;
  for (const Json& count : json_list(column, key)) {
    counts.push_back(static_cast<int>(json_count(count, counts.empty() ? 1 : counts.back() + 1, most, key)));
  }
  return counts;
}

Column column_from_json(const Json& json) {
  Column column;
  column.name = json.at("name").get<std::string>();
  const auto* kind = std::ranges::find(kKindNames, json.at("kind").get<std::string>());
  column.kind = static_cast<ColumnKind>(kind - kKindNames.begin());
  column.levels = json.at("levels").get<std::vector<std::string>>();
  column.fill = json.at("fill").get<double>();
  column.min = json.at("min").get<double>();
  column.max = json.at("max").get<double>();
  for (const Json& input : json_list(json, "scaling")) {
    column.scaling.push_back({input.at("offset").get<double>(), input.at("scale").get<double>()});
  }
  column.spans = ascending_counts(json, "spans", kMaxSpan);
  column.lags = ascending_counts(json, "lags", kMaxLag);
  const std::size_t levels = column.levels.size(), history = column.history_inputs();
  const bool inputs_fit = column.kind == ColumnKind::kCategory
                              ? levels <= kMaxLevels && column.scaling.size() == levels && history == 0 &&
                                    column.fill >= 0 && column.fill < static_cast<double>(levels) &&
                                    column.fill == std::floor(column.fill)
                              : levels <= kMaxLevels && column.scaling.size() == 1 + levels + history;
  if (kind == kKindNames.end() || !inputs_fit || column.min > column.max ||
      std::ranges::any_of(column.scaling, [](const Scaling& input) { return input.scale <= 0; })) {
    throw InputError(fmt::format("the description of column \"{}\" is not valid", column.name));
  }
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

Json json_of(const KeyColumns& keys) {
  return {{"group", keys.group},
          {"group_by_file", keys.group_by_file},
          {"time", keys.time},
          {"time_was_found", keys.time_was_found},
          {"date_order", kDateOrderNames.at(static_cast<std::size_t>(keys.date_order))},
          {"interval", keys.interval}};
}

KeyColumns keys_of(const Json& json) {
  if (json_list(json, "time").size() > 2) throw InputError("its time column is not valid");
  return {json.at("group").get<std::string>(),
          json.at("group_by_file").get<bool>(),
          json.at("time").get<std::vector<std::string>>(),
          json.at("time_was_found").get<bool>(),
          date_order_named(json.at("date_order").get<std::string>()),
          json.at("interval").get<double>()};
}

}  // namespace

Json schema_fields(const Schema& schema) {
  Json json = {
      {"features", columns_to_json(schema.features)}, {"targets", columns_to_json(schema.targets)}, {"na", schema.na}};
  if (schema.exact_levels) json["exact_levels"] = true;
  if (schema.text_format != TextFormat()) json["text_format"] = json_of(schema.text_format);
  if (schema.keys != KeyColumns()) json["keys"] = json_of(schema.keys);
  if (const auto [time_of_day, weekday, season] = schema.calendar; schema.has_calendar()) {
    json["calendar"] = {{"time_of_day", time_of_day}, {"weekday", weekday}, {"season", season}};
  }
  return json;
}

Schema schema_of(const Json& json) {
  Schema schema;
  schema.na = json.value("na", schema.na);
  schema.exact_levels = json.value("exact_levels", false);
  if (json.contains("text_format")) schema.text_format = text_format_of(json.at("text_format"));
  if (json.contains("keys")) schema.keys = keys_of(json.at("keys"));
  if (json.contains("calendar")) {
    const Json& parts = json.at("calendar");
    schema.calendar = {parts.at("time_of_day").get<bool>(), parts.at("weekday").get<bool>(),
                       parts.at("season").get<bool>()};
    if (schema.keys.time.empty()) throw InputError("it has a calendar but no time column");
  }
  for (const Json& column : json_list(json, "features")) schema.features.push_back(column_from_json(column));
  for (const Json& column : json_list(json, "targets")) {
    schema.targets.push_back(column_from_json(column));
    if (schema.targets.back().scaling.size() != 1 || !schema.targets.back().levels.empty()) {
      throw InputError("a target is described as text, or as having history");
    }
  }
  if (schema.features.empty() || schema.targets.empty()) throw InputError("it describes no features or no target");
  return schema;
}

}  // namespace mlptrain
