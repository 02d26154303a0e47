// What `train`, `curve` and `tune` are asked to do, and the flags that say it.
#pragma once

#include <map>
#include <string>

#include "csv/load.hpp"
#include "engines/device.hpp"
#include "fit/spec.hpp"
#include "options/flag.hpp"

namespace mlptrain {

struct Destination {
  std::string out;  // Empty: a new folder under runs/.
  bool force = false;
};

struct TrainOptions : ModelSpec {
  DataOptions data;
  std::string init;  // A run folder or model file to start from.
  ComputeOptions compute;
  double checkpoint_seconds = 30;
};

struct TuneRunOptions : TuneSpec {
  TuneRunOptions() { data.split.val_fraction = kValFractionForTune; }
  DataOptions data;
  ComputeOptions compute;
};

Flag checkpoint_flag(double& seconds);
Flags train_flags(TrainOptions& options);  // Every field.
Flags curve_flags(TrainOptions& options);  // Those of `train`, without --init.
Flags tune_flags(TuneRunOptions& options);

// Sets --split-seed, --val-fraction and --warmup, whose defaults follow other options, unless `flags` has them given.
void apply_dependent_defaults(TrainOptions& options, const Flags& flags);

// The recorded settings that must not change when work is resumed, by the names of their flags. Checkpoints store a
// comma in a single value escaped, and sweeps do not.
std::map<std::string, std::string> fixed_settings(const Flags& flags, bool escape_single_values);
std::map<std::string, std::string> fixed_settings(TrainOptions options);  // Also leaves out --epochs.

struct ChangedSetting {
  std::string name, before, now;
};

// The first that differs. One that is absent counts as empty.
std::optional<ChangedSetting> changed_setting(std::map<std::string, std::string> before,
                                              std::map<std::string, std::string> now);

std::string run_name(const Hyperparameters& settings);  // "e_10000-bs_4000-lr_0.001"

std::string describe_recipe(const Architecture& architecture, const Hyperparameters& settings);  // For people.

// A shell command that trains the same model.
std::string repeat_command(TrainOptions options);

}  // namespace mlptrain
