// Everything that says what a training run does.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "core/member.hpp"
#include "csv/load.hpp"
#include "engines/device.hpp"
#include "options/flag.hpp"

namespace mlptrain {

inline constexpr std::int64_t kMaxEpochs = 2'000'000'000;  // Times the steps of an epoch, it still fits 64 bits.
inline constexpr int kMaxEnsemble = 1024;

struct TrainOptions {
  DataOptions data;
  std::vector<int> hidden = {128, 128};
  Hyperparameters settings;
  int ensemble = 1;  // Member k has the seed settings.seed + k.
  std::string init;  // A run folder or model file to start from.
  ComputeOptions compute;
  double checkpoint_seconds = 30;
};

// --data, the choice of columns, the split, and the reader's flags.
void add_data_flags(Flags& flags, DataOptions& options);

Flag checkpoint_flag(double& seconds);

// Every field of `options`.
Flags train_flags(TrainOptions& options);

// Sets --split-seed, --val-fraction and --warmup, whose defaults follow other options, unless `flags` has them given.
void apply_dependent_defaults(TrainOptions& options, const Flags& flags);

// Throws InputError for a value out of range, or options that contradict each other.
void check_options(TrainOptions options);

std::string run_name(const Hyperparameters& settings);  // "e_10000-bs_4000-lr_0.001"

// A shell command that trains the same model.
std::string repeat_command(TrainOptions options);

// One for each member of the ensemble. Throws InputError where patience has no validation rows to go by.
std::vector<Member> make_members(const TrainOptions& options, const TrainingSet& set);

}  // namespace mlptrain
