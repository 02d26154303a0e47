#include "core/shape.hpp"

#include <algorithm>
#include <cmath>

#include "core/random.hpp"

namespace mlptrain {

std::vector<Layer> Shape::layers() const {
  std::vector<Layer> result;
  std::size_t offset = 0;
  int from = encoded_inputs();
  for (std::size_t i = 0; i <= hidden.size(); ++i) {
    const int to = i < hidden.size() ? hidden[i] : outputs;
    const std::size_t bias_offset = offset + static_cast<std::size_t>(to) * from;
    result.push_back({from, to, offset, bias_offset});
    offset = bias_offset + to;
    from = to;
  }
  return result;
}

std::size_t Shape::parameter_count() const { return layers().back().bias_offset + outputs; }

std::string Shape::describe() const {
  std::string text = std::to_string(inputs);
  for (const Layer& layer : layers()) text.append("-").append(std::to_string(layer.outputs));
  const std::string binned = bins > 0 ? std::to_string(bins) + " bins" : "";
  if (activation == Activation::kSilu) return text + (bins > 0 ? " (silu, " + binned + ")" : " (silu)");
  return bins > 0 ? text + " (" + binned + ")" : text;
}

std::vector<float> initial_weights(const Shape& shape, std::uint64_t seed) {
  std::vector<float> weights(shape.parameter_count());
  std::uint32_t layer_number = 0;
  for (const Layer& layer : shape.layers()) {
    const int plain_inputs = layer_number == 0 ? shape.inputs : layer.inputs;
    const double bound = 1 / std::sqrt(static_cast<double>(plain_inputs));
    const std::size_t count = layer.bias_offset + layer.outputs - layer.weight_offset;
    RandomWords draws{};
    for (std::uint32_t i = 0; i < count; ++i) {
      if (i % 4 == 0) draws = random_words(seed, RandomUse::kInitialWeights, 0, layer_number, i / 4);
      weights[layer.weight_offset + i] = static_cast<float>(bound * ((draws.word[i % 4] + 0.5) * 0x1p-31 - 1));
    }
    for (std::size_t row = layer.weight_offset; row < layer.bias_offset; row += layer.inputs) {
      std::fill_n(weights.data() + row + plain_inputs, layer.inputs - plain_inputs, 0);
    }
    ++layer_number;
  }
  return weights;
}

}  // namespace mlptrain
