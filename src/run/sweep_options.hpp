// What a sweep is asked to do, and the trials that come of it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "run/launcher.hpp"
#include "run/options.hpp"

namespace mlptrain {

struct SweepOptions {
  TrainOptions base;  // What all trials share.
  std::vector<Hidden> hidden = {base.hidden};
  [[nodiscard]] Architecture architecture(const Hidden& layers) const { return {layers, base.activation, base.bins}; }
  std::vector<std::int64_t> epochs = {base.settings.epochs}, batch_sizes = {base.settings.batch_size};
  std::vector<double> learning_rates = {base.settings.learning_rate}, dropouts = {base.settings.dropout},
                      weight_decays = {base.settings.weight_decay};
  std::vector<std::uint64_t> seeds = {base.settings.seed};
  int folds = 0;               // 0: rank on the validation rows.
  std::optional<Shard> shard;  // None: the launcher's.
};

// The flags of `train` without --init, with lists in place of single values, and --folds and --shard.
Flags sweep_flags(SweepOptions& options);

// Drops the repeats from the lists, and sets the defaults that follow other options. Throws InputError.
void resolve_sweep_options(SweepOptions& options, const Flags& flags);

// The settings that identify a sweep, by the names of their flags.
std::map<std::string, std::string> sweep_settings(SweepOptions options);

std::string sweep_command_line(SweepOptions options);

struct Trial {
  std::string run;  // The name of its folder.
  Hidden hidden;
  Hyperparameters settings;
};

// Every combination of the lists. Stored sweeps rely on the order and the names.
std::vector<Trial> make_trials(const SweepOptions& options);

// The options of the single run that gives the same model.
TrainOptions trial_options(const SweepOptions& options, const Trial& trial, const Device& device);

// The shard's trials, the longest first. It depends on nothing but the trials, so all ranks agree.
std::vector<Trial> share_of(std::vector<Trial> trials, const Shard& shard);

}  // namespace mlptrain
