// The typed options of fit and tune.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "core/member.hpp"
#include "features/training_set.hpp"

namespace mlptrain {

inline constexpr double kWarmupForCosine = 0.05;

inline constexpr std::int64_t kMaxEpochs = 2'000'000'000;  // Times an epoch's steps, this still fits 64 bits.
inline constexpr std::int64_t kMaxTunedEpochs = 1'000'000;
inline constexpr int kMaxEnsemble = 1024, kMaxCandidates = 10'000;

// Which of its ensemble's training rows a network leaves out, so that its errors there can calibrate intervals.
struct Holdout {
  int fold = 0, folds = 0;     // Fold number `fold`, from 0, of so many.
  bool is_validation = false;  // It leaves out no rows, since it is judged on the validation rows.
  bool is_mixed = false;       // The folds draw their groups at random, also in a log.

  auto operator<=>(const Holdout&) const = default;
};

// One network of a mixed ensemble, by how it differs from its ModelSpec.
struct MemberSpec {
  std::optional<Hidden> hidden;
  std::optional<Activation> activation;
  std::optional<int> bins;
  std::optional<std::int64_t> batch_size;
  std::optional<double> learning_rate, dropout, weight_decay;
  double length = 1;       // Its share of the epochs.
  std::uint64_t seed = 0;  // This is added to the ensemble's seed.
  double weight = 1;
  Holdout holdout;
  bool only_calibrates = false;  // The network serves the intervals alone, and is no part of the model.
  std::optional<Linear> linear;
  std::optional<bool> rank = {}, whiten = {}, pairs = {};
  bool bounds = false;

  // Sets the fields of an architecture. Those of the preparation stay unset where they are as `usual`.
  void set_architecture(const Architecture& architecture, const Preparation& usual);
};

struct ModelSpec {
  Hidden hidden = {128, 128};
  Hyperparameters settings;
  int ensemble = 1;  // Member k has the seed settings.seed + k.
  Activation activation = Activation::kRelu;
  int bins = 0;
  std::vector<MemberSpec> mix = {};  // If there are any, these are the members, and `ensemble` is not used.
  bool linear = false;
  Preparation preparation = {};

  [[nodiscard]] Linear linear_of(const MemberSpec& member) const {
    return member.linear.value_or(linear ? Linear::kBeside : Linear::kNone);
  }
  [[nodiscard]] Architecture architecture(const MemberSpec& member = {}) const;
  [[nodiscard]] std::vector<Architecture> architectures() const;
};

struct TuneSpec {
  double time_limit = 60;
  std::optional<int> trials;  // In place of the time limit.
  std::uint64_t seed = 0;
  Hidden hidden;  // Empty: searched.
  std::int64_t max_epochs = 2000;
  std::optional<int> ensemble;
  bool choose_history = false;  // Spans, lags and feedback are chosen among those that the training set has.
  std::optional<std::int64_t> max_weights = {};     // This counts the whole model, with its biases.
  bool keeps_lags = false, keeps_feedback = false;  // The user asked for these, so they are not chosen.
};

// Notes that a batch of this size will be cut down to the training rows, if it will.
void note_clamped_batch(std::int64_t batch_size, TrainingSet& set);

// The rows that such a network is judged on, and those that it trains on. Groups stay whole; with history, and so
// without independent rows, folds are blocks of time. Throws InputError where there are too few.
Fold holdout_rows(const TrainingSet& set, const Holdout& holdout);

// The members of the ensemble, with those that only calibrate last. Throws InputError where early stopping would have
// no validation rows.
std::vector<Member> make_members(const ModelSpec& spec, const TrainingSet& set);

}  // namespace mlptrain
