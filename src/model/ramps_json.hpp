// The ramps of a network's bins, as models and checkpoints store them.
#pragma once

#include <cmath>
#include <vector>

#include "core/shape.hpp"
#include "model/json.hpp"

namespace mlptrain {

inline Json ramps_to_json(const std::vector<Ramp>& ramps) {
  Json list = Json::array();
  for (const auto& [input, center, slope, height] : ramps) list.push_back({input, center, slope, height});
  return list;
}

// Throws InputError or Json::exception.
inline std::vector<Ramp> ramps_from_json(const Json& json, int inputs) {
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

}  // namespace mlptrain
