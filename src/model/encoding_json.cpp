#include "model/encoding_json.hpp"

#include <algorithm>
#include <cmath>

namespace mlptrain {
namespace {

// "16", or "16 rank whiten".
std::string key_of_ramps(int bins, const Preparation& preparation) {
  return std::to_string(bins) + (preparation == Preparation() ? "" : " " + preparation.name());
}

std::vector<Ramp> ramps_of(const Json& json, int inputs) {
  const auto& list = json.get_ref<const Json::array_t&>();
  json_count(list.size(), 0, kMaxRamps, "the number of ramps");
  std::vector<Ramp> ramps;
  for (const Json& each : list) {
    const auto input = static_cast<int>(json_count(each.at(0), 0, inputs - 1, "a ramp's input"));
    const Ramp& ramp = ramps.emplace_back(Ramp{input, each.at(1), each.at(2), each.at(3)});
    if (!std::isfinite(ramp.center + ramp.slope + ramp.height) || !(ramp.slope > 0 && ramp.height > 0))
      throw InputError("a ramp is not valid");
  }
  return ramps;
}

Json fields_of(const InputMap& map) {
  Json json = {{"ranks", Json::array()}, {"whitened", map.whitened}, {"biases", map.biases}, {"weights", map.weights}};
  for (const auto& [input, knots, values] : map.ranks)
    json["ranks"].push_back({{"input", input}, {"knots", knots}, {"values", values}});
  return json;
}

std::shared_ptr<const InputMap> input_map_of(const Json& json, const Preparation& preparation, int inputs) {
  bool valid = true;
  const auto numbers = [&](const Json& object, const char* key) {
    auto all = object.at(key).get<std::vector<float>>();
    valid &= std::ranges::all_of(all, [](float each) { return std::isfinite(each); });
    return all;
  };
  const auto input = [&](const Json& number) {
    return static_cast<int>(json_count(number, 0, inputs - 1, "an input"));
  };
  InputMap map = {preparation, inputs, {}, {}, numbers(json, "biases"), numbers(json, "weights")};
  for (const Json& each : json_list(json, "whitened")) map.whitened.push_back(input(each));
  for (const Json& each : json_list(json, "ranks")) {
    const InputMap::Ranks ranks = {input(each.at("input")), numbers(each, "knots"), numbers(each, "values")};
    valid &= ranks.knots.size() > 1 && ranks.knots.size() == ranks.values.size() &&
             std::ranges::adjacent_find(ranks.knots, std::greater_equal()) == ranks.knots.end() &&
             (map.ranks.empty() || map.ranks.back().input < ranks.input);
    map.ranks.push_back(ranks);
  }
  if (!valid || map.weights.size() != map.biases.size() * map.whitened.size() ||
      map.biases.empty() != map.whitened.empty() || map.outputs() > kMaxInputs)
    throw InputError("its ranks or components are not valid");
  return std::make_shared<InputMap>(std::move(map));
}

}  // namespace

void add_encoding(const Shape& shape, Json& json) {
  const Preparation preparation = shape.architecture().preparation;
  if (shape.input_map && !json["input_maps"].contains(preparation.name()))
    json["input_maps"][preparation.name()] = fields_of(*shape.input_map);
  const std::string key = key_of_ramps(shape.bins, preparation);
  if (shape.bins == 0 || json["ramps"].contains(key)) return;
  Json& list = json["ramps"][key] = Json::array();
  for (const auto& [input, center, slope, height] : shape.ramps) list.push_back({input, center, slope, height});
}

std::vector<Shape> encodings_of(const Json& json, int inputs) {
  std::vector<Shape> all;
  for (unsigned steps = 0; steps < 1U << kPreparationSteps.size(); ++steps) {
    Preparation preparation;
    for (unsigned bit = 0; const auto& [word, step] : kPreparationSteps) preparation.*step = (steps >> bit++) % 2 == 1;
    Shape shape = {inputs, {}};
    if (preparation != Preparation()) {
      if (!json.contains("input_maps") || !json["input_maps"].contains(preparation.name())) continue;
      shape.input_map = input_map_of(json["input_maps"][preparation.name()], preparation, inputs);
      shape.inputs = shape.input_map->outputs();
    }
    all.push_back(shape);
    for (shape.bins = 1; shape.bins <= kMaxBins && json.contains("ramps"); ++shape.bins) {
      if (const auto found = json["ramps"].find(key_of_ramps(shape.bins, preparation)); found != json["ramps"].end())
        all.emplace_back(shape).ramps = ramps_of(*found, shape.inputs);
    }
  }
  return all;
}

}  // namespace mlptrain
