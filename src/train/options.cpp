#include "train/options.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/shape.hpp"
#include "mlptrain/error.hpp"
#include "options/config.hpp"
#include "options/shared_flags.hpp"

namespace mlptrain {
namespace {

constexpr double kValFractionForPatience = 0.1;
constexpr double kWarmupForCosine = 0.05;

Flags model_flags(TrainOptions& options) {
  return {
      flag("hidden", "N,N", "The widths of the hidden layers", options.hidden, whole_number<int>(1, kMaxHiddenWidth))
          .last_use_wins(),
      flag("dropout", "P", "The share of hidden units dropped in training", options.settings.dropout, fraction()),
      flag("ensemble", "N", "Train N networks from consecutive seeds, and predict their mean", options.ensemble,
           whole_number<int>(1, kMaxEnsemble)),
      flag("init", "RUN", "Start from this model's weights, columns and scaling, with a fresh Adam", options.init,
           path_value())};
}

Flags training_flags(TrainOptions& options) {
  Hyperparameters& settings = options.settings;
  return {
      flag("epochs", "N", "Passes over the training rows", settings.epochs, whole_number<std::int64_t>(1, kMaxEpochs)),
      flag("bs", "N", "Rows in a batch; at most all training rows", settings.batch_size, whole_number<std::int64_t>(1)),
      flag("lr", "RATE", "Adam's learning rate", settings.learning_rate, positive_number()),
      flag("weight-decay", "X", "Decoupled weight decay, as in AdamW", settings.weight_decay, non_negative_number()),
      flag("schedule", "NAME", "constant, or cosine: the rate falls to 0 by the last epoch", settings.schedule,
           one_of<Schedule>({"constant", "cosine"})),
      flag("warmup", "SHARE", "The share of all steps over which the rate rises to --lr", settings.warmup, fraction())
          .default_is(fmt::format("0, or {} with --schedule cosine", kWarmupForCosine)),
      flag("patience", "N", "Stop after N epochs without a better validation loss, and keep the best weights; 0: never",
           settings.patience, whole_number<std::int64_t>(0)),
      flag("seed", "N", "Fixes the initial weights, the order of rows and dropout", settings.seed,
           whole_number<std::uint64_t>(0)),
      switch_flag("no-shuffle", "Train on the rows in the file's order", settings.shuffle, false),
      switch_flag("drop-last", "Leave out each epoch's short last batch", settings.drop_last),
      checkpoint_flag(options.checkpoint_seconds)};
}

}  // namespace

void add_data_flags(Flags& flags, DataOptions& options) {
  SplitOptions& split = options.split;
  add_flags(
      flags, "Data",
      {flag("data", "FILE", "A CSV or TSV file, gzipped or not; - is standard input", options.path, path_value())
           .required(),
       flag("target", "A,B", "The columns to predict; write a comma within a name as \\,", options.targets,
            text_value())
           .default_is("the last column"),
       flag("features", "A,B", "The columns to predict from", options.features, text_value())
           .default_is("all usable columns"),
       flag("ignore", "A,B", "Columns to leave out", options.ignore, text_value()),
       flag("test-fraction", "SHARE", "The share of rows kept for the final score", split.test_fraction, fraction()),
       flag("test-data", "FILE", "Score on this file's rows instead", options.test_path, path_value()),
       flag("val-fraction", "SHARE", "The share of the training rows kept for validation", split.val_fraction,
            fraction())
           .default_is(
               fmt::format("0, or {} where they choose the model, as with --patience", kValFractionForPatience)),
       flag("split", "KIND", "random, or tail: hold out the last rows, for time-ordered data", split.kind,
            one_of<SplitKind>({"random", "tail"})),
       flag("split-seed", "N", "Fixes which rows are held out", split.seed, whole_number<std::uint64_t>(0))
           .default_is("--seed"),
       switch_flag("no-standardize", "Train on the values as they are", split.standardize, false)});
  add_read_flags(flags, options.read);
}

Flag checkpoint_flag(double& seconds) {
  return flag("checkpoint-every", "SECONDS", "The time between checkpoints", seconds, non_negative_number());
}

Flags train_flags(TrainOptions& options) {
  Flags flags;
  add_data_flags(flags, options.data);
  add_flags(flags, "Model", model_flags(options));
  add_flags(flags, "Training", training_flags(options));
  add_compute_flags(flags, options.compute);
  return flags;
}

void apply_dependent_defaults(TrainOptions& options, const Flags& flags) {
  const auto is_open = [&](std::string_view name) {
    return std::ranges::none_of(flags, [&](const Flag& each) { return each.name == name && each.given; });
  };
  Hyperparameters& settings = options.settings;
  if (is_open("split-seed")) options.data.split.seed = settings.seed;
  if (is_open("val-fraction") && settings.patience > 0) options.data.split.val_fraction = kValFractionForPatience;
  if (is_open("warmup") && settings.schedule == Schedule::kCosine) settings.warmup = kWarmupForCosine;
}

void check_options(TrainOptions options) {
  check_values(train_flags(options));
  if (options.hidden.empty() || std::ssize(options.hidden) > kMaxHiddenLayers) {
    throw InputError(
        fmt::format("--hidden: expected 1 to {} layers, found {}", kMaxHiddenLayers, options.hidden.size()));
  }
  if (options.settings.patience > 0 && options.data.split.val_fraction == 0) {
    throw InputError("--patience needs validation rows: give --val-fraction a share above 0");
  }
}

std::string run_name(const Hyperparameters& settings) {
  return fmt::format("e_{}-bs_{}-lr_{}", settings.epochs, settings.batch_size, settings.learning_rate);
}

std::string repeat_command(TrainOptions options) {
  TrainOptions implied = options;
  implied.data.split = {};
  implied.settings.warmup = 0;
  apply_dependent_defaults(implied, {});
  TrainOptions defaults;
  defaults.data.split = implied.data.split;
  defaults.settings.warmup = implied.settings.warmup;
  return shell_command("mlptrain train", train_flags(options), train_flags(defaults));
}

std::vector<Member> make_members(const TrainOptions& options, const TrainingSet& set) {
  if (options.settings.patience > 0 && set.val->empty()) {
    throw InputError("--patience needs validation rows, and there are none: raise --val-fraction");
  }
  std::vector<Member> members(options.ensemble, {options.settings, set.train, set.val});
  for (std::size_t i = 0; i < members.size(); ++i) members[i].settings.seed += i;
  return members;
}

}  // namespace mlptrain
