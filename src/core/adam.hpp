// AdamW in fp32, with PyTorch's constants and order of operations. With no weight decay it is Adam.
#pragma once

#include <cmath>
#include <cstdint>

#include "core/training_constants.hpp"

namespace mlptrain {

inline constexpr double kAdamBeta1 = 0.9;
inline constexpr double kAdamBeta2 = 0.999;
inline constexpr double kAdamEpsilon = 1e-8;

// The factors that are the same for every parameter in one Adam step.
struct AdamStep {
  float step_size;         // rate / (1 - beta1^t)
  float correction_scale;  // 1 / sqrt(1 - beta2^t)
  float decay_factor;      // 1 - rate * weight decay
};

MLPTRAIN_HD AdamStep adam_step(const TrainingConstants& constants, std::int64_t step) {
  // 1 - beta^t as -expm1(t ln beta) keeps its digits in fp32; float64 is slow on consumer cards.
  constexpr float kLogBeta1 = -0.105360515657826F;
  constexpr float kLogBeta2 = -0.00100050033358353F;
  const auto t = static_cast<float>(step + 1);
  const auto rate = learning_rate_at<float>(constants, step);
  return {rate / -expm1f(t * kLogBeta1), 1 / sqrtf(-expm1f(t * kLogBeta2)),
          1 - rate * static_cast<float>(constants.weight_decay)};
}

MLPTRAIN_HD void adam_update(const AdamStep& step, float gradient, float& weight, float& first, float& second) {
  first += static_cast<float>(1 - kAdamBeta1) * (gradient - first);
  second = static_cast<float>(kAdamBeta2) * second + static_cast<float>(1 - kAdamBeta2) * gradient * gradient;
  const float denominator = sqrtf(second) * step.correction_scale + static_cast<float>(kAdamEpsilon);
  weight = weight * step.decay_factor - step.step_size * (first / denominator);
}

}  // namespace mlptrain
