// The model file: fp32 tensors under PyTorch's names, a JSON description and a checksum of both.
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "core/atomic_file.hpp"
#include "model/json.hpp"
#include "model/model.hpp"
#include "model/safetensors.hpp"

namespace mlptrain {
namespace {

constexpr const char* kDescriptionKey = "mlptrain";
constexpr const char* kChecksumKey = "crc32";
constexpr const char* kBadField = "its description lacks a field, or has one of the wrong type";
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
  return {{"delimiter", std::string(1, format.delimiter)},
          {"decimal", format.decimal_mark == kUnknownMark ? "" : std::string(1, format.decimal_mark)},
          {"encoding", format.encoding},
          {"columns", format.columns},
          {"header", format.header}};
}

TextFormat text_format_of(const Json& json) {
  const auto delimiter = json.at("delimiter").get<std::string>(), decimal = json.at("decimal").get<std::string>();
  if (delimiter.size() != 1 || !(decimal.empty() || decimal == "." || decimal == ",")) {
    throw InputError("its delimiter or decimal mark is not valid");
  }
  return {delimiter[0], decimal.empty() ? kUnknownMark : decimal[0], json.at("encoding").get<std::string>(),
          json.at("columns").get<std::vector<std::string>>(), json.at("header").get<std::vector<std::string>>()};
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

Json json_of(const Schema& schema) {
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

// The oldest version whose readers encode these columns rightly.
int format_version_for(const Schema& schema) {
  const auto needs_2 = [&](const Column& column) {
    return column.kind == ColumnKind::kCategory ? schema.exact_levels : !column.levels.empty();
  };
  return std::ranges::any_of(schema.features, needs_2) || schema.has_history() || schema.has_calendar() ? 2 : 1;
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

Shape shape_of(const Json& json) {
  Shape shape;
  shape.inputs = static_cast<int>(json_count(json.at("inputs"), 1, kMaxInputs, "the number of inputs"));
  shape.outputs = static_cast<int>(json_count(json.at("outputs"), 1, kMaxOutputs, "the number of outputs"));
  const Json::array_t& hidden = json_list(json, "hidden");
  json_count(hidden.size(), 1, kMaxHiddenLayers, "the number of hidden layers");
  for (const Json& width : hidden) {
    shape.hidden.push_back(static_cast<int>(json_count(width, 1, kMaxHiddenWidth, "a layer's width")));
  }
  return shape;
}

// A member's tensors, in the order of its weights.
std::vector<TensorInfo> tensors_of(const Shape& shape, std::size_t member) {
  const std::string prefix = member == 0 ? "" : fmt::format("member{}.", member);
  std::vector<TensorInfo> tensors;
  for (const Layer& layer : shape.layers()) {
    const auto outputs = static_cast<std::uint64_t>(layer.outputs);
    const std::string name = fmt::format("{}fc{}", prefix, tensors.size() / 2 + 1);
    tensors.push_back({name + ".weight", {outputs, static_cast<std::uint64_t>(layer.inputs)}});
    tensors.push_back({name + ".bias", {outputs}});
  }
  return tensors;
}

std::string checksum(const std::string& description, const Model& model) {
  std::uint32_t sum = extend_crc32(0, description);
  for (const std::vector<float>& weights : model.members) sum = extend_crc32(sum, bytes_of(weights));
  return fmt::format("{:08x}", sum);
}

struct Description {
  std::uint64_t version = 0, members = 0;
  Shape shape;
  Schema schema;
};

// Of a newer format, only the version is read.
Description read_description(const std::string& text, const SafetensorsFile& file) {
  Description result;
  try {
    const Json json = parse_json(text);
    result.version = json_count(json.at("format_version"), 1, UINT64_MAX, "the format version");
    if (result.version > kModelFormatVersion) return result;
    result.members = json_count(json.at("members"), 1, file.tensor_count(), "the number of members");
    result.shape = shape_of(json.at("shape"));
    result.schema = schema_of(json);
  } catch (const InputError& error) {
    file.damaged(error.what());
  } catch (const Json::exception&) {
    file.damaged(kBadField);
  }
  return result;
}

Model model_of(const SafetensorsFile& file, const std::string& file_name) {
  const auto text = file.metadata().find(kDescriptionKey);
  if (text == file.metadata().end()) {
    throw InputError(fmt::format("{} is not an mlptrain model: it has no metadata key \"mlptrain\"", file_name));
  }
  Description description = read_description(text->second, file);
  if (description.version > kModelFormatVersion) {
    throw InputError(fmt::format("{} has format version {}, and this mlptrain reads up to {}; use a newer mlptrain",
                                 file_name, description.version, kModelFormatVersion));
  }
  Model model = {std::move(description.shape), std::move(description.schema), {}};
  if (model.schema.inputs() != model.shape.inputs || std::ssize(model.schema.targets) != model.shape.outputs ||
      file.tensor_count() != 2 * model.shape.layers().size() * description.members) {
    file.damaged("its shape does not fit its columns or its tensors");
  }
  for (std::size_t member = 0; member < description.members; ++member) {
    std::vector<float>& weights = model.members.emplace_back();
    for (const TensorInfo& tensor : tensors_of(model.shape, member)) {
      const std::vector<float> values = file.floats(tensor.name, tensor.shape);
      if (!std::ranges::all_of(values, [](float value) { return std::isfinite(value); })) {
        file.damaged(fmt::format("tensor {} holds a value that is not finite", tensor.name));
      }
      weights.insert(weights.end(), values.begin(), values.end());
    }
  }
  const auto stored = file.metadata().find(kChecksumKey);
  if (stored != file.metadata().end() && stored->second != checksum(text->second, model)) {
    file.damaged("its checksum does not match. If you changed it on purpose, remove its metadata key \"crc32\"");
  }
  return model;
}

}  // namespace

std::string schema_to_json(const Schema& schema) { return dump_json(json_of(schema)); }

Schema schema_from_json(std::string_view text) {
  try {
    return schema_of(parse_json(text));
  } catch (const Json::exception&) {
    throw InputError(kBadField);
  }
}

std::string encode_model(const Model& model) {
  Json json = json_of(model.schema);
  json["format_version"] = format_version_for(model.schema);
  json["members"] = model.members.size();
  json["shape"] = {{"inputs", model.shape.inputs}, {"hidden", model.shape.hidden}, {"outputs", model.shape.outputs}};
  std::vector<TensorInfo> tensors;
  for (std::size_t member = 0; member < model.members.size(); ++member) {
    for (TensorInfo& tensor : tensors_of(model.shape, member)) tensors.push_back(std::move(tensor));
  }
  const std::string description = dump_json(json);
  std::string bytes =
      safetensors_header(tensors, {{kDescriptionKey, description}, {kChecksumKey, checksum(description, model)}});
  bytes.reserve(bytes.size() + model.members.size() * model.shape.parameter_count() * sizeof(float));
  for (const std::vector<float>& weights : model.members) bytes += bytes_of(weights);
  return bytes;
}

Model decode_model(const std::string& bytes, const std::string& file_name) {
  return model_of(SafetensorsFile(bytes, file_name), file_name);
}

void save_model(const Model& model, const std::filesystem::path& file) { write_file(file, encode_model(model)); }

Model load_model(const std::filesystem::path& path) {
  std::error_code unreadable;  // Reading the file reports it.
  const std::filesystem::path file = std::filesystem::is_directory(path, unreadable) ? path / kModelFileName : path;
  return model_of(SafetensorsFile::read(file), file.string());
}

}  // namespace mlptrain
