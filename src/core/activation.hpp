// The activation functions, and the ramps that encode a feature's bins. Host and device code share them.
#pragma once

#include <cmath>
#include <cstdint>

#include "core/host_device.hpp"

namespace mlptrain {

enum class Activation : std::int32_t { kRelu, kSilu };

template <class Real>
struct Activated {
  Real value, slope;
};

// NaN stays NaN, so that a broken weight reaches the loss instead of hiding.
template <class Real>
MLPTRAIN_HD Activated<Real> activate(Activation activation, Real z) {
  if (activation == Activation::kRelu) return z <= 0 ? Activated<Real>{0, 0} : Activated<Real>{z, 1};
#ifdef __CUDA_ARCH__
  const Real gate = 1 / (1 + __expf(-z));
#else
  const Real gate = 1 / (1 + std::exp(-z));
#endif
  return {z * gate, gate + z * gate * (1 - gate)};
}

// A ramp encodes one bin of one input: it rises from -height to height across the bin, and is flat outside it.
struct alignas(16) Ramp {
  std::int32_t input;
  float center, slope, height;

  [[nodiscard]] MLPTRAIN_HD float operator()(float value) const {
    return smaller(larger((value - center) * slope, -height), height);
  }
  bool operator==(const Ramp&) const = default;
};

}  // namespace mlptrain
