// Ranks, whitening and pairs: what a network may do to the model's scaled inputs before its bins and layers.
#pragma once

#include <array>
#include <compare>
#include <span>
#include <string>
#include <vector>

#include "core/dataset.hpp"

namespace mlptrain {

struct Preparation {
  bool rank = false;    // Each numeric input is replaced by the normal quantile of its rank.
  bool whiten = false;  // The principal components of the numeric inputs are added, each with a variance near 1.
  bool pairs = false;   // So are the sum and the difference of each numeric input and the one most correlated with it.

  [[nodiscard]] std::string name() const;  // Such as "rank whiten", or "".
  auto operator<=>(const Preparation&) const = default;
};

inline constexpr std::array<std::pair<const char*, bool Preparation::*>, 3> kPreparationSteps = {
    {{"rank", &Preparation::rank}, {"whiten", &Preparation::whiten}, {"pairs", &Preparation::pairs}}};

// A Preparation, as it was fitted to some rows.
struct InputMap {
  // A component is cut to this, since whitening magnifies an outlier or a drift by up to thirty times.
  static constexpr float kLargestComponent = 6;

  static constexpr std::size_t kMostPairs = 16;

  // A piecewise linear function through these points, and flat beyond them. The knots ascend, and are at least two.
  struct Ranks {
    int input;
    std::vector<float> knots, values;
  };

  Preparation preparation;
  int inputs = 0;
  std::vector<Ranks> ranks = {};
  std::vector<int> whitened = {};   // The inputs that the components are made from, after any ranking.
  std::vector<float> biases = {};   // One for each component.
  std::vector<float> weights = {};  // [components, whitened]

  [[nodiscard]] int outputs() const { return inputs + static_cast<int>(biases.size()); }
  [[nodiscard]] std::size_t stored_numbers() const;

  // `out` gets the inputs, ranked or not, and then the components.
  void apply(std::span<const float> row, float* out) const;
  [[nodiscard]] Dataset apply(const Dataset& data) const;
};

}  // namespace mlptrain
