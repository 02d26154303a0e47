// The typed options of fit and tune.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "core/member.hpp"
#include "data/training_set.hpp"

namespace mlptrain {

inline constexpr std::int64_t kMaxEpochs = 2'000'000'000;  // Times the steps of an epoch, it still fits 64 bits.
inline constexpr std::int64_t kMaxTunedEpochs = 1'000'000;
inline constexpr int kMaxEnsemble = 1024, kMaxCandidates = 10'000;

// Defaults that depend on another setting.
inline constexpr double kValFractionForPatience = 0.1, kValFractionForTune = 0.2, kWarmupForCosine = 0.05;

using Hidden = std::vector<int>;  // The widths of the hidden layers.

struct ModelSpec {
  Hidden hidden = {128, 128};
  Hyperparameters settings;
  int ensemble = 1;  // Member k has the seed settings.seed + k.
};

struct TuneSpec {
  double time_limit = 60;
  std::optional<int> trials;  // In place of the time limit.
  std::uint64_t seed = 0;
  Hidden hidden;  // Empty: searched.
  std::int64_t max_epochs = 2000;
  std::optional<int> ensemble;
  bool choose_spans = false;  // Among those that the training set has.
};

// These throw InputError for a value out of range, or for settings that contradict each other.
void check_spec(const ModelSpec& spec, const SplitOptions& split);
void check_spec(const TuneSpec& spec, const SplitOptions& split);

// Notes that a batch of this size will be cut down to the training rows, if it will.
void note_clamped_batch(std::int64_t batch_size, TrainingSet& set);

// The members of the ensemble. Throws InputError where early stopping would have no validation rows.
std::vector<Member> make_members(const ModelSpec& spec, const TrainingSet& set);

}  // namespace mlptrain
