#include "run/sweep_options.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <tuple>
#include <utility>

#include "core/shape.hpp"
#include "mlptrain/error.hpp"
#include "options/config.hpp"

namespace mlptrain {
namespace {

constexpr double kMaxTrials = 100'000;
constexpr int kMaxFolds = 1000;
constexpr double kDefaultValFraction = 0.1;

ValueType<Hidden> layers_value() {
  return {ValueKind::kText, parse_widths,
          [](const Hidden& hidden) { return fmt::format("{}", fmt::join(hidden, ",")); },
          /*holds_commas=*/true};
}

ValueType<Shard> shard_value() {
  return {ValueKind::kText, parse_shard,
          [](const Shard& shard) { return fmt::format("{}/{}", shard.index, shard.count); }};
}

Flags list_flags(SweepOptions& options) {
  return {
      flag("epochs", "N,N", "Passes over the training rows", options.epochs, whole_number<std::int64_t>(1, kMaxEpochs)),
      flag("bs", "N,N", "Rows in a batch", options.batch_sizes, whole_number<std::int64_t>(1)),
      flag("lr", "RATE,RATE", "Adam's learning rate", options.learning_rates, positive_number()),
      flag("dropout", "P,P", "The share of hidden units dropped in training", options.dropouts, fraction()),
      flag("weight-decay", "X,X", "Decoupled weight decay, as in AdamW", options.weight_decays, non_negative_number()),
      flag("seed", "N,N", "Fixes the initial weights, the order of rows and dropout", options.seeds,
           whole_number<std::uint64_t>(0)),
      flag("hidden", "N,N", "The widths of one network's hidden layers; repeat the flag for another", options.hidden,
           layers_value())

          .default_is(layers_value().format(options.base.hidden))};
}

template <class T>
void drop_repeats(std::vector<T>& values, const char* name) {
  if (values.empty()) throw InputError(fmt::format("--{}: expected at least one value", name));
  std::set<T> seen;
  std::erase_if(values, [&](const T& value) { return !seen.insert(value).second; });
}

// Each trial so far, with each of the values.
template <class T>
void cross(std::vector<Trial>& trials, const std::vector<T>& values, T Hyperparameters::* field) {
  std::vector<Trial> crossed;
  for (const Trial& trial : trials) {
    for (const T& value : values) crossed.emplace_back(trial).settings.*field = value;
  }
  trials = std::move(crossed);
}

}  // namespace

Flags sweep_flags(SweepOptions& options) {
  Flags flags;
  add_flags(flags, "Trials (every combination is trained)", list_flags(options));
  add_flags(flags, "Ranking and sharing",
            {flag("folds", "K", "Rank by K-fold cross-validation on the training rows", options.folds,
                  or_unset(whole_number<int>(2, kMaxFolds)))
                 .default_is("rank on the validation rows"),
             flag("shard", "I/N", "Train only share I, from 0, of N", options.shard, shard_value())
                 .default_is("from mpirun's or Slurm's rank, else 0/1")
                 .unrecorded()});
  for (Flag& shared : train_flags(options.base)) {
    if (shared.name == "init" || std::ranges::count(flags, shared.name, &Flag::name) > 0) continue;
    if (shared.name == "new-rows") shared.skip();
    if (shared.name == "member") shared.skip();  // A sweep of a tuned run's config.toml varies its leading recipe.
    if (shared.name == "val-fraction") shared.default_text = fmt::format("{}, or 0 with --folds", kDefaultValFraction);
    if (shared.name == "split-seed") shared.default_text = "the first --seed";
    if (shared.name == "device") shared.help = "auto, cpu, cuda or cuda:N; cuda:N,M or cuda:all share the trials out";
    const auto is_data = [](const Flag& each) {
      return each.group == kSettingGroupNames[kColumns];
    };  // --help lists these first.
    const auto place = is_data(shared) ? std::ranges::find_if_not(flags, is_data) : flags.end();
    flags.insert(place, std::move(shared));
  }
  return flags;
}

void resolve_sweep_options(SweepOptions& options) {
  double trials = 1;
  const auto count_values = [&](auto& values, const char* name) {
    drop_repeats(values, name);
    trials *= static_cast<double>(values.size());
  };
  count_values(options.hidden, "hidden");
  count_values(options.epochs, "epochs");
  count_values(options.batch_sizes, "bs");
  count_values(options.learning_rates, "lr");
  count_values(options.dropouts, "dropout");
  count_values(options.weight_decays, "weight-decay");
  count_values(options.seeds, "seed");
  if (trials > kMaxTrials) {
    throw InputError(fmt::format("these lists make {:.0f} trials, and a sweep takes up to {:.0f}", trials, kMaxTrials));
  }

  TrainOptions& base = options.base;
  base.seed = options.seeds.front();
  if (options.folds == 0) base.val_fraction = base.val_fraction.value_or(kDefaultValFraction);
  if (options.folds == 0 && base.val_fraction == 0 && base.files.val_paths.empty()) {
    throw InputError("a sweep ranks its trials on validation rows: give --val-fraction a share above 0, or --folds");
  }
  for (const Hidden& hidden : options.hidden) {
    base.hidden = hidden;
    base.resolve();
  }
}

FixedSettings sweep_settings(SweepOptions options) {
  return fixed_settings(sweep_flags(options), /*escape_single_values=*/false);
}

std::string sweep_command_line(SweepOptions options) {
  SweepOptions defaults;
  defaults.base = implied_defaults(options.base);
  if (options.folds == 0) defaults.base.val_fraction = kDefaultValFraction;
  return shell_command("mlptrain sweep", sweep_flags(options), sweep_flags(defaults));
}

std::vector<Trial> make_trials(const SweepOptions& options) {
  std::vector<Trial> trials;
  trials.reserve(options.hidden.size());
  for (const Hidden& hidden : options.hidden) trials.push_back({"", hidden, options.base.spec().settings});
  cross(trials, options.epochs, &Hyperparameters::epochs);
  cross(trials, options.batch_sizes, &Hyperparameters::batch_size);
  cross(trials, options.learning_rates, &Hyperparameters::learning_rate);
  cross(trials, options.dropouts, &Hyperparameters::dropout);
  cross(trials, options.weight_decays, &Hyperparameters::weight_decay);
  cross(trials, options.seeds, &Hyperparameters::seed);
  const std::size_t digits = std::max<std::size_t>(2, std::to_string(trials.size()).size());
  for (std::size_t i = 0; i < trials.size(); ++i) {
    const Hyperparameters& own = trials[i].settings;
    trials[i].run = fmt::format("{:0{}}-{}", i + 1, digits, run_name(own.epochs, own.batch_size, own.learning_rate));
  }
  return trials;
}

TrainOptions trial_options(const SweepOptions& options, const Trial& trial, const Device& device) {
  TrainOptions single = options.base;
  ModelSpec spec = single.spec();
  spec.hidden = trial.hidden;
  spec.settings = trial.settings;
  set_model(single, spec);
  std::string& wanted = single.device;
  if (wanted == "cuda:all" || wanted.find(',') != wanted.npos) wanted = device.id();
  return single;
}

std::vector<Trial> share_of(std::vector<Trial> trials, const Shard& shard) {
  // Trials with equal epochs and batches take the same steps, and so end together when they share an engine.
  std::ranges::sort(trials, {}, [](const Trial& trial) {
    return std::tuple(-trial.settings.epochs, trial.settings.batch_size, std::string_view(trial.run));
  });
  std::vector<Trial> share;
  for (std::size_t i = shard.index; i < trials.size(); i += shard.count) share.push_back(std::move(trials[i]));
  return share;
}

}  // namespace mlptrain
