#include "run/initial_model.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "mlptrain/error.hpp"
#include "run/run_folder.hpp"
#include "table/column_names.hpp"
#include "table/words.hpp"

namespace mlptrain {
namespace {

namespace fs = std::filesystem;

// A model brings its own columns, so flags that ask for others cannot be obeyed.
void check_columns(const DataOptions& data, const Schema& schema) {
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
  const HistoryOptions& history = data.history;
  const HistoryOptions own = history_options_of(schema);
  const auto differs = [](const std::vector<int>& given, const std::vector<int>& stored) {
    return !given.empty() && std::set(given.begin(), given.end()) != std::set(stored.begin(), stored.end());
  };
  if (differs(history.spans, own.spans)) refuse("--history");
  if (differs(history.lags, own.lags)) refuse("--lags");
  if (history.calendar && !schema.has_calendar()) refuse("--calendar");
  for (const Column& feature : schema.features) {
    if (history.columns.empty() || feature.kind == ColumnKind::kCategory) continue;
    if (is_among(feature.name, history.columns) != (std::ranges::count(own.columns, feature.name) > 0))
      refuse("--history-of");
  }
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
  check_columns(options.data, model.schema);
  if (!options.mix.empty()) {
    const auto fits = [&](const MemberSpec& spec, const Network& network) {
      return !spec.only_calibrates && options.architecture(spec) == network.shape.architecture();
    };
    if (!std::ranges::equal(options.mix, model.members, fits)) refuse("member");
    return model;
  }
  const auto differs = [&](const char* name, const auto& asked, const auto& found) {
    if (find_flag(flags, name).given && asked != found) refuse(name);
  };
  differs("hidden", options.hidden, first.hidden);
  differs("activation", options.activation, first.activation);
  differs("bins", options.bins, first.bins);
  if (find_flag(flags, "ensemble").given && members > 1 && options.ensemble != members) {
    throw InputError(fmt::format("--ensemble contradicts --init, which has {} members; leave --ensemble out", members));
  }
  options.hidden = first.hidden;
  options.activation = first.activation;
  options.bins = first.bins;
  if (members > 1) options.ensemble = members;
  for (int i = 0; members > 1 && model.is_mixed() && i < members; ++i) {
    const auto& [shape, weights, share] = model.members[i];
    MemberSpec& own = options.mix.emplace_back();
    std::tie(own.hidden, own.activation, own.bins) = std::tie(shape.hidden, shape.activation, shape.bins);
    own.seed = i;
    own.weight = share;
  }
  return model;
}

std::optional<fs::path> adopt_tuned_recipe(TrainOptions& options, const Flags& flags) {
  fs::path init = options.init, folder = init.filename() == kModelFileName ? init.parent_path() : init;
  if (std::error_code absent; !is_run_folder(folder) || !fs::exists(folder / kTuningFile, absent)) return std::nullopt;
  TrainOptions tuned = read_run_config(folder);
  const Flags stored = train_flags(tuned);
  Flags own = train_flags(options);
  for (const char* name : {"epochs", "bs", "lr", "dropout", "weight-decay", "schedule", "warmup", "split"}) {
    // The warm-up belongs to its schedule.
    if (find_flag(flags, name).given || (name == std::string_view("warmup") && find_flag(flags, "schedule").given))
      continue;
    std::ranges::find(own, name, &Flag::name)->assign(find_flag(stored, name).get());
  }
  for (std::size_t i = 0; i < std::min(options.mix.size(), tuned.mix.size()) && !find_flag(flags, "member").given;
       ++i) {
    const auto adopt = [&](const char* name, auto field) {
      if (!find_flag(flags, name).given) options.mix[i].*field = tuned.mix[i].*field;
    };
    adopt("epochs", &MemberSpec::length);
    adopt("bs", &MemberSpec::batch_size);
    adopt("lr", &MemberSpec::learning_rate);
    adopt("dropout", &MemberSpec::dropout);
    adopt("weight-decay", &MemberSpec::weight_decay);
  }
  return folder;
}

}  // namespace mlptrain
