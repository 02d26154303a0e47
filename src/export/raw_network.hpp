#pragma once

#include "model/model.hpp"

namespace mlptrain {

// The member with the model's scaling folded into its ramps and its first and last layers, so that it maps raw inputs
// to raw targets. Without `raw_inputs`, it still takes scaled ones.
Network fold_scaling(const Model& model, std::size_t member, bool raw_inputs = true);

// Tries the folded weights in float32 on made-up rows within the training range. Where they stray from `predict`,
// returns a sentence that says how far and names the columns at fault; otherwise nothing.
std::string float32_warning(const Model& model);

// One tensor of a network, named and shaped as in PyTorch.
struct NamedTensor {
  std::string name;  // "fc1.weight"
  std::vector<int> dimensions;
  std::span<const float> values;

  [[nodiscard]] std::string_view bytes() const {
    return {reinterpret_cast<const char*>(values.data()), values.size_bytes()};
  }
};

// Each layer's weights and then its bias. The tensors borrow from `weights`.
std::vector<NamedTensor> tensors_of(const Shape& shape, std::span<const float> weights);

}  // namespace mlptrain
