#include "run/options.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "core/shape.hpp"
#include "fit/training_data.hpp"
#include "mlptrain/error.hpp"
#include "options/config.hpp"
#include "options/shared_flags.hpp"
#include "run/member_value.hpp"
#include "table/words.hpp"

namespace mlptrain {
namespace {

Flags model_flags(TrainOptions& options) {
  return {
      flag("hidden", "N,N", "The widths of the hidden layers", options.hidden, whole_number<int>(1, kMaxHiddenWidth))
          .last_use_wins(),
      flag("activation", "NAME", "relu, or silu, which is smooth", options.activation, activation_value())
          .new_since_first_release("relu"),
      flag("bins", "N", "Also give each numeric input as ramps over up to N quantile bins; 0: none", options.bins,
           whole_number<int>(0, kMaxBins))
          .new_since_first_release("0"),
      flag("dropout", "P", "The share of hidden units dropped in training", options.settings.dropout, fraction()),
      flag("ensemble", "N", "Train N networks from consecutive seeds, and predict their mean", options.ensemble,
           whole_number<int>(1, kMaxEnsemble)),
      flag("member", "SPEC",
           "In place of --ensemble, one network of a mixture, such as 'hidden=64x64 bins=16'; repeat it", options.mix,
           member_value())
          .unsplit()
          .new_since_first_release(),
      flag("init", "RUN", "Start from this model's weights, columns and scaling, with a fresh Adam", options.init,
           path_value())};
}

Flags training_flags(TrainOptions& options) {
  Hyperparameters& settings = options.settings;
  return {
      flag("epochs", "N", "Passes over the training rows", settings.epochs, whole_number<std::int64_t>(1, kMaxEpochs)),
      flag("bs", "N", "Rows in a batch; at most all training rows", settings.batch_size, whole_number<std::int64_t>(1)),
      flag("lr", "RATE", "Adam's learning rate", settings.learning_rate, positive_number()),
      flag("loss", "NAME", "mse, or huber, which gross errors pull less; scores stay the same", settings.loss,
           one_of<Loss>({kLossNames.begin(), kLossNames.end()}))
          .new_since_first_release("mse"),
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

Flags history_flags(HistoryOptions& options) {
  Flags flags = {flag("history", "N,N",
                      "Add each numeric feature's exponential average over these spans of rows; tune also takes auto",
                      options.spans, whole_number<int>(1, kMaxSpan))
                     .last_use_wins(),
                 flag("lags", "N,N", "Add each numeric feature as it was so many rows earlier", options.lags,
                      whole_number<int>(1, kMaxLag))
                     .last_use_wins(),
                 flag("history-of", "A,B", "Limit both to these features", options.columns, text_value()),
                 switch_flag("calendar", "Add the time of day, the day of the week and the season", options.calendar)};
  flags.front().set = [&options, set_spans = flags.front().set](const std::vector<std::string>& items) {
    options.choose_spans = items == std::vector<std::string>{"auto"};
    set_spans(options.choose_spans ? std::vector<std::string>() : items);
  };
  for (Flag& each : flags) each.is_new = true;
  return flags;
}

void add_data_flags(Flags& flags, DataOptions& options) {
  SplitOptions& split = options.split;
  add_flags(
      flags, "Data",
      {data_flag(options.paths),
       flag("target", "A,B", "The columns to predict; write a comma within a name as \\,", options.targets,
            text_value())
           .default_is("the last column"),
       flag("features", "A,B", "The columns to predict from", options.features, text_value())
           .default_is("all usable columns"),
       flag("ignore", "A,B", "Columns to leave out", options.ignore, text_value()),
       flag("include", "A,B",
            "Columns to use although they would be left out; like --features and --ignore, it takes * patterns",
            options.include, text_value())
           .new_since_first_release(),
       switch_flag("exact-levels", "Keep apart levels of text that differ only in case, and take NA for a level",
                   options.exact_levels)
           .new_since_first_release(),
       flag("test-fraction", "SHARE", "The share of rows kept for the final score", split.test_fraction, fraction())
           .gives_way_to("test-data"),
       paths_flag("test-data", "Score on these files' rows instead", options.test_paths),
       flag("val-fraction", "SHARE", "The share of the training rows kept for validation", split.val_fraction,
            fraction())
           .gives_way_to("val-data")
           .default_is(
               fmt::format("0, or {} where they choose the model, as with --patience", kValFractionForPatience)),
       paths_flag("val-data", "Validate on these files' rows instead", options.val_paths),
       flag("calibrate", "SHARE", "The share of the training rows that is held out for prediction intervals",
            split.calibrate, fraction())
           .new_since_first_release("0"),
       flag("split", "KIND", "random, or tail: hold out the latest rows or groups, for time-ordered data", split.kind,
            one_of<SplitKind>({"random", "tail"})),
       flag("split-seed", "N", "Fixes which rows are held out", split.seed, whole_number<std::uint64_t>(0))
           .default_is("--seed"),
       switch_flag("no-standardize", "Train on the values as they are", split.standardize, false)});
  add_key_flags(flags, options.keys);
  add_flags(flags, "Sessions and time", history_flags(options.history));
  add_read_flags(flags, options.read);
}

}  // namespace

Flag checkpoint_flag(double& seconds) {
  return flag("checkpoint-every", "SECONDS", "The time between checkpoints", seconds, non_negative_number());
}

Flags train_flags(TrainOptions& options) {
  Flags flags;
  add_data_flags(flags, options.data);
  add_flags(flags, "Model", model_flags(options));
  add_flags(flags, "Training", training_flags(options));
  add_compute_flags(flags, options.compute);
  // A config's members would silently overrule these, so it is they that give way to the command line.
  for (const char* name : {"hidden", "activation", "bins", "bs", "lr", "dropout", "weight-decay", "ensemble"}) {
    std::ranges::find(flags, name, &Flag::name)->rival = "member";
  }
  return flags;
}

void apply_dependent_defaults(TrainOptions& options, const Flags& flags) {
  const auto is_open = [&](std::string_view name) {
    return std::ranges::none_of(flags, [&](const Flag& each) { return each.name == name && each.given; });
  };
  Hyperparameters& settings = options.settings;
  if (is_open("split-seed")) options.data.split.seed = settings.seed;
  if (options.data.history.choose_spans)
    throw InputError("--history auto is for `mlptrain tune`; here, give the spans, such as 5,30,200");
  const bool has_val_files = !options.data.val_paths.empty() && options.data.split.val_fraction == 0;
  if ((is_open("val-fraction") || has_val_files) && settings.patience > 0)
    options.data.split.val_fraction = kValFractionForPatience;
  if (is_open("warmup") && settings.schedule == Schedule::kCosine) settings.warmup = kWarmupForCosine;
}

Flags curve_flags(TrainOptions& options) {
  Flags flags = train_flags(options);
  std::erase_if(flags, [](const Flag& each) { return each.name == "init"; });
  std::ranges::find(flags, "checkpoint-every", &Flag::name)->help = "Has no effect; a run's config.toml holds it";
  std::ranges::find(flags, "epochs", &Flag::name)->help = "Passes over all training rows; a part gets as many steps";
  return flags;
}

Flags tune_flags(TuneRunOptions& options) {
  Flags flags;
  add_data_flags(flags, options.data);
  for (Flag& each : flags) {
    if (each.name == "calibrate") each.default_text = "0, and the validation rows calibrate";
    if (each.name != "val-fraction") continue;
    each.help = "The share of the training rows that judges the candidates; the final model learns from them too";
    each.default_text = "";
  }
  add_flags(flags, "Search",
            {flag("time-limit", "SECONDS", "For the whole command", options.time_limit, positive_number())
                 .gives_way_to("trials"),
             flag("trials", "N", "Try N candidates however long it takes, which makes the result repeatable",
                  options.trials, whole_number<int>(1, kMaxCandidates))
                 .default_is("as many as --time-limit allows"),
             flag("seed", "N", "Fixes the candidates, the initial weights and the order of rows", options.seed,
                  whole_number<std::uint64_t>(0)),
             flag("hidden", "N,N", "Keep to these hidden layers", options.hidden, whole_number<int>(1, kMaxHiddenWidth))
                 .last_use_wins()
                 .default_is("searched"),
             flag("epochs", "N", "The most epochs for any network", options.max_epochs,
                  whole_number<std::int64_t>(1, kMaxTunedEpochs)),
             flag("ensemble", "N", "The networks in the final model; 1 gives a plain network with a .pt file",
                  options.ensemble, whole_number<int>(1, kMaxEnsemble))
                 .default_is("a mixture of up to 48"),
             flag("max-weights", "N", "The most weights and biases in the model, for a small chip", options.max_weights,
                  whole_number<std::int64_t>(1))});
  add_compute_flags(flags, options.compute);
  return flags;
}

std::map<std::string, std::string> fixed_settings(const Flags& flags, bool escape_single_values) {
  constexpr std::array<std::string_view, 5> kFree = {"checkpoint-every", "device", "engine", "precision", "threads"};
  std::map<std::string, std::string> settings;
  for (const Flag& flag : flags) {
    if (!flag.recorded || flag.kind == ValueKind::kPath || std::ranges::count(kFree, flag.name) > 0) continue;
    if (flag.is_new &&
        (flag.get().empty() || flag.get().front() == (flag.kind == ValueKind::kSwitch ? "false" : flag.implied)))
      continue;
    settings[flag.name] = flag.comma_separated || escape_single_values ? join_items(flag.get())
                                                                       : fmt::format("{}", fmt::join(flag.get(), " "));
  }
  return settings;
}

std::map<std::string, std::string> fixed_settings(TrainOptions options) {
  std::map<std::string, std::string> settings = fixed_settings(train_flags(options), /*escape_single_values=*/true);
  settings.erase("epochs");
  std::erase_if(settings, [](const auto& setting) { return !is_utf8(setting.second); });  // JSON would alter them.
  return settings;
}

std::optional<ChangedSetting> changed_setting(std::map<std::string, std::string> before,
                                              std::map<std::string, std::string> now) {
  for (const auto& [name, value] : before) now.try_emplace(name);
  for (const auto& [name, value] : now) {
    if (before[name] != value) return ChangedSetting{name, before[name], value};
  }
  return std::nullopt;
}

std::string run_name(const Hyperparameters& settings) {
  return fmt::format("e_{}-bs_{}-lr_{}", settings.epochs, settings.batch_size, settings.learning_rate);
}

std::string describe_recipe(const Architecture& architecture, const Hyperparameters& settings) {
  return fmt::format("{}{}{}, {}, batch {}, rate {}, weight decay {}, dropout {}", hidden_text(architecture.hidden),
                     architecture.activation == Activation::kSilu ? ", silu" : "",
                     architecture.bins > 0 ? ", " + counted(architecture.bins, "bin") : "",
                     counted(settings.epochs, "epoch"), settings.batch_size, settings.learning_rate,
                     settings.weight_decay, settings.dropout);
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

}  // namespace mlptrain
