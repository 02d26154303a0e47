// The model file: fp32 tensors under PyTorch's names, a JSON description and a checksum of both.
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "core/atomic_file.hpp"
#include "core/base64.hpp"
#include "model/encoding_json.hpp"
#include "model/model.hpp"
#include "model/safetensors.hpp"
#include "model/schema_json.hpp"

namespace mlptrain {
namespace {

constexpr const char* kDescriptionKey = "mlptrain";
constexpr const char* kChecksumKey = "crc32";
constexpr const char* kBadField = "its description lacks a field, or has one of the wrong type";

Hidden hidden_of(const Json& json) {
  Hidden hidden;
  json_count(json_list(json, "hidden").size(), 1, kMaxHiddenLayers, "the number of hidden layers");
  for (const Json& width : json_list(json, "hidden")) {
    hidden.push_back(static_cast<int>(json_count(width, 1, kMaxHiddenWidth, "a layer's width")));
  }
  return hidden;
}

void add_networks(const Model& model, Json& json) {
  for (const auto& [shape, weights, share] : model.members) {
    json["networks"].push_back({{"hidden", shape.hidden},
                                {"activation", kActivationNames.at(static_cast<std::size_t>(shape.activation))},
                                {"bins", shape.bins},
                                {"share", share}});
    if (shape.linear_units > 0) json["networks"].back()["linear_units"] = shape.linear_units;
    const Preparation preparation = shape.architecture().preparation;
    for (const auto& [key, step] : kPreparationSteps) {
      if (preparation.*step) json["networks"].back()[key] = true;
    }
    if (shape.bounds) json["networks"].back()["bounds"] = true;
    add_encoding(shape, json);
  }
}

// The networks come without their weights. Format 1 may have no list of them, and they then all have its "shape".
std::vector<Network> networks_of(const Json& json, std::size_t count, std::span<const double> levels) {
  const Json& sizes = json.at("shape");
  const Shape plain = {static_cast<int>(json_count(sizes.at("inputs"), 1, kMaxInputs, "the number of inputs")),
                       hidden_of(sizes),
                       static_cast<int>(json_count(sizes.at("outputs"), 1, kMaxOutputs, "the number of outputs"))};
  const std::vector<Shape> encodings = encodings_of(json, plain.inputs);
  std::vector<Network> networks(count, {plain, {}});
  for (std::size_t i = 0; json.contains("networks") && i < count; ++i) {
    const Json& own = json.at("networks").at(i);
    auto& [shape, weights, share] = networks[i];
    const auto* activation = std::ranges::find(kActivationNames, own.at("activation").get<std::string>());
    share = own.at("share");
    if (activation == kActivationNames.end() || !(share > 0)) throw InputError("a network's description is not valid");
    Preparation preparation;
    for (const auto& [key, step] : kPreparationSteps) preparation.*step = own.value(key, false);
    const auto bins = static_cast<int>(json_count(own.at("bins"), 0, kMaxBins, "the number of bins"));
    const auto encoding = std::ranges::find_if(encodings, [&](const Shape& each) {
      return each.bins == bins && each.architecture().preparation == preparation;
    });
    if (encoding == encodings.end()) throw InputError("a network's bins, ranks or components are missing");
    shape = *encoding;
    shape.hidden = hidden_of(own);
    shape.activation = static_cast<Activation>(activation - kActivationNames.begin());
    shape.bounds = own.value("bounds", false);
    shape.set_outputs(plain.outputs, levels);
    if (shape.outputs > kMaxOutputs) throw InputError("it has too many quantiles");
    if (own.contains("linear_units")) {
      shape.linear_units = 2 * shape.targets();
      if (own.at("linear_units") != shape.linear_units || std::ranges::min(shape.hidden) <= shape.linear_units)
        throw InputError("a network's linear path is not valid");
    }
  }
  if (!levels.empty() && !json.contains("networks")) throw InputError("its quantiles have no networks");
  return networks;
}

Json calibration_fields(const Calibration& calibration) {
  Json json = {{"spread_members", calibration.spread_members}};
  if (calibration.groups > 0) json["groups"] = calibration.groups;
  for (const auto& [difficulty, scores, units] : calibration.targets) {
    json["targets"].push_back({{"knots", difficulty.knots},
                               {"factors", difficulty.factors},
                               {"spread_weight", difficulty.spread_weight},
                               {"scores", scores}});
    if (difficulty.quantile_weight > 0) json["targets"].back()["quantile_weight"] = difficulty.quantile_weight;
    if (units > 0) json["targets"].back()["units"] = units;
  }
  return json;
}

Calibration calibration_of(const Json& json, const Model& model) {
  Calibration calibration;
  std::vector<int>& members = calibration.spread_members;
  for (const Json& member : json_list(json, "spread_members")) {
    const int least = members.empty() ? 0 : members.back() + 1;
    members.push_back(static_cast<int>(json_count(member, least, model.members.size() - 1, "a member's number")));
  }
  using Numbers = std::vector<double>;
  bool valid = json_list(json, "targets").size() == model.schema.targets.size();
  for (const Json& target : json_list(json, "targets")) {
    auto& [difficulty, scores, units] = calibration.targets.emplace_back(
        TargetCalibration{{target.at("knots").get<Numbers>(), target.at("factors").get<Numbers>(),
                           target.at("spread_weight"), target.value("quantile_weight", 0.0)},
                          target.at("scores").get<Numbers>()});
    const auto& [knots, factors, spread_weight, quantile_weight] = difficulty;
    valid = valid && !knots.empty() && knots.size() == factors.size() && std::ranges::min(factors) > 0 &&
            std::ranges::adjacent_find(knots, std::greater_equal()) == knots.end() && spread_weight >= 0 &&
            (quantile_weight == 0 || (quantile_weight > 0 && model.quantile_outputs() > 0)) &&
            std::ranges::is_sorted(scores) && (scores.empty() || scores.front() >= 0);
    if (target.contains("units"))
      units = static_cast<std::int64_t>(
          json_count(target.at("units"), 1, scores.size(), "the number of calibration units"));
  }
  if (!valid || calibration.rows() == 0) throw InputError("its calibration is not valid");
  if (json.contains("groups"))
    calibration.groups = static_cast<std::int64_t>(
        json_count(json.at("groups"), 1, calibration.rows(), "the number of calibration groups"));
  return calibration;
}

std::shared_ptr<const TrainedRows> trained_rows_of(const Json& json) {
  auto rows = std::make_shared<TrainedRows>();
  for (const Json& filter : json_list(json, "trained_rows")) {
    if (rows->filters.emplace_back(from_base64(filter.get_ref<const std::string&>())).empty())
      throw InputError("its record of the rows that it trained on is not valid");
  }
  return rows;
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
  for (const Network& member : model.members) sum = extend_crc32(sum, bytes_of(member.weights));
  return fmt::format("{:08x}", sum);
}

struct Description {
  std::uint64_t version = 0;
  Model model;  // Its networks have no weights yet.
};

// Of a newer format, only the version is read.
Description read_description(const std::string& text, const SafetensorsFile& file) {
  Description result;
  try {
    const Json json = parse_json(text);
    result.version = json_count(json.at("format_version"), 1, UINT64_MAX, "the format version");
    if (result.version > kModelFormatVersion) return result;
    const std::size_t members = json_count(json.at("members"), 1, file.tensor_count(), "the number of members");
    const Schema schema = schema_of(json);
    result.model = make_model(schema, networks_of(json, members, schema.quantiles));
    if (json.contains("calibration")) result.model.calibration = calibration_of(json.at("calibration"), result.model);
    if (json.contains("trained_rows")) result.model.trained_rows = trained_rows_of(json);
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
  Model model = std::move(description.model);
  std::size_t tensors = 0;
  for (const Network& member : model.members) tensors += 2 * (member.shape.hidden.size() + 1);
  const Shape& first = model.members.front().shape;
  if (model.schema.inputs() != (first.input_map ? first.input_map->inputs : first.inputs) ||
      model.outputs() != first.targets() || file.tensor_count() != tensors) {
    file.damaged("its shape does not fit its columns or its tensors");
  }
  for (std::size_t member = 0; member < model.members.size(); ++member) {
    std::vector<float>& weights = model.members[member].weights;
    for (const TensorInfo& tensor : tensors_of(model.members[member].shape, member)) {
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

std::string schema_to_json(const Schema& schema) { return dump_json(schema_fields(schema)); }

Schema schema_from_json(std::string_view text) {
  try {
    return schema_of(parse_json(text));
  } catch (const Json::exception&) {
    throw InputError(kBadField);
  }
}

std::string encode_model(const Model& model) {
  Json json = schema_fields(model.schema);
  json["format_version"] = kModelFormatVersion;
  json["members"] = model.members.size();
  const Shape& first = model.members.front().shape;
  json["shape"] = {{"inputs", model.schema.inputs()}, {"hidden", first.hidden}, {"outputs", model.outputs()}};
  add_networks(model, json);
  if (model.calibration.rows() > 0) json["calibration"] = calibration_fields(model.calibration);
  for (std::size_t i = 0; model.trained_rows && i < model.trained_rows->filters.size(); ++i)
    json["trained_rows"].push_back(to_base64(model.trained_rows->filters[i]));
  std::vector<TensorInfo> tensors;
  for (std::size_t member = 0; member < model.members.size(); ++member) {
    for (TensorInfo& tensor : tensors_of(model.members[member].shape, member)) tensors.push_back(std::move(tensor));
  }
  const std::string description = dump_json(json);
  std::string bytes =
      safetensors_header(tensors, {{kDescriptionKey, description}, {kChecksumKey, checksum(description, model)}});
  bytes.reserve(bytes.size() + model.parameter_count() * sizeof(float));
  for (const Network& member : model.members) bytes += bytes_of(member.weights);
  return bytes;
}

Model decode_model(const std::string& bytes, const std::string& file_name) {
  return model_of(SafetensorsFile(bytes, file_name), file_name);
}

void save_model(const Model& model, const std::filesystem::path& file) { write_file(file, encode_model(model)); }

Model load_model(const std::filesystem::path& path) {
  std::error_code unreadable;  // Reading the file reports it.
  std::filesystem::path file = std::filesystem::is_directory(path, unreadable) ? path / kModelFileName : path;
  if (!std::filesystem::exists(file, unreadable) && std::filesystem::exists(path / kInterimModelFileName, unreadable))
    file = path / kInterimModelFileName;
  return model_of(SafetensorsFile::read(file), file.string());
}

}  // namespace mlptrain
