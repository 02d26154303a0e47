#include "run/initial_model.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "mlptrain/error.hpp"
#include "run/migration.hpp"
#include "run/run_folder.hpp"
#include "table/column_names.hpp"
#include "table/words.hpp"

namespace mlptrain {
namespace {

namespace fs = std::filesystem;

// A model brings its own columns, so flags that ask for others cannot be obeyed.
void check_columns(const LoadOptions& data, const Schema& schema) {
  const auto refuse = [](std::string_view flag) {
    throw InputError(fmt::format("{0} contradicts --init, which brings its own columns; leave {0} out", flag));
  };
  const auto is_among = [](const std::string& name, const std::vector<std::string>& patterns) {
    return std::ranges::any_of(patterns, [&](const std::string& pattern) { return matches_pattern(name, pattern); });
  };
  const auto all_match = [&](const std::vector<std::string>& patterns, const std::vector<Column>& columns) {
    return std::ranges::all_of(patterns, [&](const std::string& pattern) {
      const auto matches = [&](const Column& column) { return matches_pattern(column.name, pattern); };
      return std::ranges::any_of(columns, matches) || is_among(pattern, data.ignore);
    });
  };
  for (const Column& feature : schema.features) {
    if (is_among(feature.name, data.ignore)) refuse("--ignore");
    if (!data.features.empty() && !is_among(feature.name, data.features) && !is_among(feature.name, data.include))
      refuse("--features");
  }
  for (const Column& target : schema.targets) {
    if (std::ranges::count(data.ignore, normalized(target.name), normalized) > 0) refuse("--ignore");
    if (!data.targets.empty() && !is_among(target.name, data.targets)) refuse("--target");
  }
  if (!all_match(data.features, schema.features)) refuse("--features");
  if (!all_match(data.include, schema.features)) refuse("--include");
  if (!all_match(data.targets, schema.targets)) refuse("--target");
  if (data.exact_levels && !schema.exact_levels) refuse("--exact-levels");
  const HistoryOptions history = in_rows(data.history, schema.keys);
  const HistoryOptions stored = history_options_of(schema);
  const auto differs = [](const std::vector<int>& given, const std::vector<int>& own) {
    return !given.empty() && std::set(given.begin(), given.end()) != std::set(own.begin(), own.end());
  };
  if (differs(history.spans, stored.spans)) refuse("--history");
  if (differs(history.lags, stored.lags)) refuse("--lags");
  if (history.target_delay > 0 && history.target_delay != stored.target_delay) refuse("--target-delay");
  if (history.feedback > 0 && history.feedback != stored.feedback) refuse("--feedback");
  if (history.calendar && !schema.has_calendar()) refuse("--calendar");
  for (const Column& feature : schema.features) {
    if (feature.kind == ColumnKind::kCategory) continue;
    if (!history.lag_columns.empty() && std::ranges::count(stored.lag_columns, feature.name) > 0 &&
        !is_among(feature.name, history.lag_columns))
      refuse("--lags-of");
    if (history.columns.empty()) continue;
    if (is_among(feature.name, history.columns) != (std::ranges::count(stored.columns, feature.name) > 0))
      refuse("--history-of");
  }
}

fs::path folder_of_model(const fs::path& init) { return init.filename() == kModelFileName ? init.parent_path() : init; }

// Reads the data of a finished run again, to see which rows it trained on. Null if that data is gone or has changed.
std::shared_ptr<const TrainedRows> rows_of_run(const fs::path& folder, int threads) try {
  if (!is_run_folder(folder)) return nullptr;
  TrainOptions options = read_run_config(folder);
  options.resolve();
  const std::optional<Checkpoint> checkpoint = CheckpointStore(folder).load();
  if (!checkpoint || !options.files.sources(threads).data.can_be_read_twice ||
      std::ranges::count(options.files.all_paths(), "-") > 0)
    return nullptr;
  const TrainingSet set = load_for_run(options, stored_initial_model(folder, options), &*checkpoint, threads);
  return set.fingerprint == checkpoint->data_fingerprint ? set.trained_rows : nullptr;
} catch (const InputError&) {
  return nullptr;
}

}  // namespace

Model adopt_initial_model(TrainOptions& options, const Flags& flags) {
  Model model = load_model(options.init);
  const auto members = static_cast<int>(model.members.size());
  const Architecture first = model.members.front().shape.architecture();
  const auto refuse = [&](const char* name) {
    throw InputError(
        fmt::format("--{0} contradicts --init, whose network is {1}; leave --{0} out", name, model.describe()));
  };
  check_columns(load_options(options), model.schema);
  ModelSpec spec = options.spec();
  if (!spec.mix.empty()) {
    const auto fits = [&](const MemberSpec& own, const Network& network) {
      return !own.only_calibrates && spec.architecture(own) == network.shape.architecture() &&
             (spec.linear_of(own) != Linear::kNone) == (network.shape.linear_units > 0);
    };
    if (!std::ranges::equal(spec.mix, model.members, fits)) refuse("member");
    return model;
  }
  const auto differs = [&](const char* name, const auto& asked, const auto& found) {
    if (find_flag(flags, name).given && asked != found) refuse(name);
  };
  differs("hidden", spec.hidden, first.hidden);
  differs("activation", spec.activation, first.activation);
  differs("bins", spec.bins, first.bins);
  const bool is_linear = model.members.front().shape.linear_units > 0;
  differs("linear", spec.linear, is_linear);
  if (find_flag(flags, "ensemble").given && members > 1 && spec.ensemble != members) {
    throw InputError(fmt::format("--ensemble contradicts --init, which has {} members; leave --ensemble out", members));
  }
  spec.hidden = first.hidden;
  spec.activation = first.activation;
  spec.bins = first.bins;
  spec.linear = is_linear;
  if (members > 1) spec.ensemble = members;
  for (int i = 0; members > 1 && model.is_mixed() && i < members; ++i) {
    const auto& [shape, weights, share] = model.members[i];
    MemberSpec& own = spec.mix.emplace_back();
    std::tie(own.hidden, own.activation, own.bins) =
        std::tuple(shape.architecture().hidden, shape.activation, shape.bins);
    if ((shape.linear_units > 0) != is_linear) own.linear = is_linear ? Linear::kNone : Linear::kBeside;
    own.seed = i;
    own.weight = share;
  }
  set_model(options, spec);
  return model;
}

std::optional<fs::path> adopt_tuned_recipe(TrainOptions& options, const Flags& flags) {
  fs::path folder = folder_of_model(options.init);
  if (std::error_code absent; !is_run_folder(folder) || !fs::exists(folder / kTuningFile, absent)) return std::nullopt;
  TrainOptions tuned = read_run_config(folder);
  const Flags stored = train_flags(tuned);
  Flags own = train_flags(options);
  for (const char* name : {"epochs", "bs", "lr", "dropout", "weight-decay", "schedule", "warmup"}) {
    // The warm-up belongs to its schedule.
    if (find_flag(flags, name).given || (name == std::string_view("warmup") && find_flag(flags, "schedule").given))
      continue;
    find_flag(own, name).assign(find_flag(stored, name).get());
  }
  ModelSpec spec = options.spec();
  const std::vector<MemberSpec> tuned_mix = tuned.spec().mix;
  for (std::size_t i = 0; i < std::min(spec.mix.size(), tuned_mix.size()) && !find_flag(flags, "member").given; ++i) {
    const auto adopt = [&](const char* name, auto field) {
      if (!find_flag(flags, name).given) spec.mix[i].*field = tuned_mix[i].*field;
    };
    adopt("epochs", &MemberSpec::length);
    adopt("bs", &MemberSpec::batch_size);
    adopt("lr", &MemberSpec::learning_rate);
    adopt("dropout", &MemberSpec::dropout);
    adopt("weight-decay", &MemberSpec::weight_decay);
  }
  set_model(options, spec);
  return folder;
}

std::optional<Model> stored_initial_model(const fs::path& folder, const TrainOptions& options) {
  if (options.init.empty()) return std::nullopt;
  TrainOptions copy = options;
  if (fs::exists(folder / kInitialModelFile)) copy.init = folder / kInitialModelFile;
  Flags flags = train_flags(copy);
  for (Flag& flag : flags) flag.given = true;
  return adopt_initial_model(copy, flags);
}

void recall_trained_rows(Model& model, const TrainOptions& options) {
  SplitOptions split = load_options(options).split;
  if (options.new_rows) return;
  if (split.validated_later) {
    throw InputError(
        "--member: with --init, a fold would hold out rows that the networks have trained on; for intervals, give "
        "--calibrate");
  }
  if (!model.trained_rows)
    model.trained_rows = rows_of_run(folder_of_model(options.init),
                                     choose_device({.device = "cpu", .threads = options.threads}).threads);
  if (!options.files.test_paths.empty()) split.test_fraction = 0;
  if (!options.files.val_paths.empty()) split.val_fraction = 0;
  if (model.trained_rows || !split.holds_out()) return;
  throw InputError(fmt::format(
      "--init: {} does not say which rows it trained on, and no run folder with its data does, so a score on "
      "held-out rows could flatter it. If it has seen none of these rows, add --new-rows; otherwise score it with "
      "--test-data, or give --test-fraction 0",
      options.init));
}

TrainingSet load_for_run(const TrainOptions& options, const std::optional<Model>& initial, const Checkpoint* checkpoint,
                         int threads) {
  const TrainingSources sources = options.files.sources(threads);
  LoadOptions reading = file_load_options(options, threads);
  const Schema* model = initial ? &initial->schema : nullptr;
  if (initial) reading.earlier = initial->trained_rows;
  if (checkpoint != nullptr) {
    return checkpoint->plan ? load_training_set(sources, reading, *checkpoint->plan)
                            : load_without_plan(sources, reading, model, checkpoint->data_fingerprint);
  }
  reading.split.unseen_only = initial && !options.new_rows;
  return load_training_set(sources, reading, model);
}

}  // namespace mlptrain
