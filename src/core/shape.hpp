#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

namespace mlptrain {

inline constexpr int kMaxInputs = 4096;
inline constexpr int kMaxOutputs = 4096;
inline constexpr int kMaxHiddenLayers = 16;
inline constexpr int kMaxHiddenWidth = 4096;

// One linear layer within the flat parameter vector: weights [outputs, inputs] by rows, then biases [outputs].
struct Layer {
  int inputs, outputs;
  std::size_t weight_offset, bias_offset;
};

// inputs -> hidden... -> outputs, with ReLU and dropout after each hidden layer. There is at least one of those.
struct Shape {
  int inputs = 0;
  std::vector<int> hidden;
  int outputs = 0;

  [[nodiscard]] std::vector<Layer> layers() const;
  [[nodiscard]] std::size_t parameter_count() const;
  [[nodiscard]] std::string describe() const;  // "30-128-128-1"
  bool operator==(const Shape&) const = default;
};

// As PyTorch's Linear: weights and biases uniform within 1 / sqrt(the layer's inputs).
std::vector<float> initial_weights(const Shape& shape, std::uint64_t seed);

}  // namespace mlptrain
