#include "core/input_map.hpp"

#include <algorithm>

namespace mlptrain {

std::string Preparation::name() const {
  std::string words;
  for (const auto& [word, step] : kPreparationSteps) {
    if (this->*step) words.append(words.empty() ? "" : " ").append(word);
  }
  return words;
}

std::size_t InputMap::stored_numbers() const {
  std::size_t count = whitened.size() + biases.size() + weights.size();
  for (const Ranks& each : ranks) count += 2 * each.knots.size();
  return count;
}

void InputMap::apply(std::span<const float> row, float* out) const {
  std::ranges::copy(row, out);
  for (const auto& [input, knots, values] : ranks) {
    const float value = std::clamp(row[input], knots.front(), knots.back());
    const std::size_t above = std::upper_bound(knots.begin() + 1, knots.end() - 1, value) - knots.begin();
    const float along = (value - knots[above - 1]) / (knots[above] - knots[above - 1]);
    out[input] = values[above - 1] + along * (values[above] - values[above - 1]);
  }
  const float* weight = weights.data();
  for (std::size_t component = 0; component < biases.size(); ++component) {
    float sum = biases[component];
    for (const int input : whitened) sum += *weight++ * out[input];
    out[inputs + component] = std::clamp(sum, -kLargestComponent, kLargestComponent);
  }
}

Dataset InputMap::apply(const Dataset& data) const {
  Dataset mapped = {data.rows, outputs(),   data.outputs, std::vector<float>(data.rows * outputs()),
                    data.y,    data.weights};
  for (std::int64_t row = 0; row < data.rows; ++row)
    apply(std::span(data.x).subspan(row * inputs, inputs), &mapped.x[row * mapped.inputs]);
  return mapped;
}

}  // namespace mlptrain
