// Holds an engine to the reference. `mlptrain verify` and the tests share this, and its tolerances.
#pragma once

#include <span>
#include <vector>

#include "engines/backend.hpp"
#include "verify/problem.hpp"

namespace mlptrain {

// All relative. Anything that is not finite, or of the wrong length, counts as infinitely wrong.
struct Deviations {
  double gradient;    // Of the first step, in the worst tensor, against its norm.
  double adam;        // Of an update and its moments, given the engine's own gradient.
  double loss;        // The worst of all epochs' training and validation losses.
  double prediction;  // Against the norm of all rows' predictions.

  [[nodiscard]] bool within(const Deviations& limit) const;
};

inline constexpr int kManyRows = 200;

Deviations tolerances(Precision precision, int epoch_rows = kManyRows);

// `resident` holds the problem's data.
Deviations compare_with_reference(ResidentData& resident, const EngineChoice& choice, const Problem& problem);

// |actual - expected| / |expected|
double relative_error(std::span<const double> actual, std::span<const double> expected);

// The worst relative error among the losses.
double loss_error(const std::vector<EpochRecord>& actual, const std::vector<EpochRecord>& expected);

// Trains until no member is running, keeping the queue full; returns each one's last cursor and all its epochs.
std::vector<MemberProgress> train_to_end(Engine& engine, int chunk_steps);

// The gradient of the step that member 0 would take from `state`. From zero moments, a step leaves 1 - beta1 times its
// gradient in the first moment, so this sees the very code that trains.
std::vector<double> gradient_at(Engine& engine, MemberState state);

}  // namespace mlptrain
