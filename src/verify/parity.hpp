// Holds an engine to the reference. `mlptrain verify` and the tests share this, and its tolerances.
#pragma once

#include <vector>

#include "engines/backend.hpp"
#include "engines/reference/comparison.hpp"

namespace mlptrain {

// An engine's relative errors.
struct Deviations {
  double gradient;    // The first step's gradient, in the worst tensor.
  double adam;        // An update and its moments, given the engine's own gradient.
  double loss;        // The worst of all epochs' training and validation losses.
  double prediction;  // All rows' predictions together.

  [[nodiscard]] bool within(const Deviations& limit) const;
};

inline constexpr int kManyRows = 200;

Deviations tolerances(Precision precision, int epoch_rows = kManyRows);

// `resident` holds the problem's data. The members differ in their seeds. The losses of all are compared, and the
// gradient, update and predictions of the last.
Deviations compare_with_reference(ResidentData& resident, const EngineChoice& choice, const Problem& problem,
                                  std::size_t member_count = 1);

// Trains until no member is running, keeping the queue full; returns each one's last cursor and all its epochs.
std::vector<MemberProgress> train_to_end(Engine& engine, int chunk_steps);

// The gradient of the step that a member would take from `state`. From zero moments, a step leaves 1 - beta1 times its
// gradient in the first moment, so this sees the very code that trains.
std::vector<double> gradient_at(Engine& engine, MemberState state, std::size_t member = 0);

}  // namespace mlptrain
