#include "api/warm_start.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "api/settings.hpp"
#include "api/specs.hpp"
#include "core/setting.hpp"
#include "mlptrain/error.hpp"
#include "table/column_names.hpp"
#include "table/words.hpp"

namespace mlptrain {
namespace {

// A model brings its own columns, so settings that ask for others cannot be obeyed.
void check_columns(const LoadOptions& data, const Schema& schema) {
  const auto refuse = [](std::string_view name) {
    throw InputError(fmt::format("{0} contradicts {1}, which brings its own columns; leave {0} out", setting(name),
                                 setting("warm_start")));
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
    if (is_among(feature.name, data.ignore)) refuse("ignore");
    if (!data.features.empty() && !is_among(feature.name, data.features) && !is_among(feature.name, data.include))
      refuse("features");
  }
  for (const Column& target : schema.targets) {
    if (std::ranges::count(data.ignore, normalized(target.name), normalized) > 0) refuse("ignore");
    if (!data.targets.empty() && !is_among(target.name, data.targets)) refuse("target");
  }
  if (!all_match(data.features, schema.features)) refuse("features");
  if (!all_match(data.include, schema.features)) refuse("include");
  if (!all_match(data.targets, schema.targets)) refuse("target");
  if (data.exact_levels && !schema.exact_levels) refuse("exact_levels");
  const HistoryOptions history = in_rows(data.history, schema.keys);
  const HistoryOptions stored = history_options_of(schema);
  const auto differs = [](const std::vector<int>& given, const std::vector<int>& own) {
    return !given.empty() && std::set(given.begin(), given.end()) != std::set(own.begin(), own.end());
  };
  if (differs(history.spans, stored.spans)) refuse("history");
  if (differs(history.lags, stored.lags)) refuse("lags");
  if (history.target_delay > 0 && history.target_delay != stored.target_delay) refuse("target_delay");
  if (history.feedback > 0 && history.feedback != stored.feedback) refuse("feedback");
  if (history.calendar && !schema.has_calendar()) refuse("calendar");
  for (const Column& feature : schema.features) {
    if (feature.kind == ColumnKind::kCategory) continue;
    if (!history.lag_columns.empty() && std::ranges::count(stored.lag_columns, feature.name) > 0 &&
        !is_among(feature.name, history.lag_columns))
      refuse("lags_of");
    if (history.columns.empty()) continue;
    if (is_among(feature.name, history.columns) != (std::ranges::count(stored.columns, feature.name) > 0))
      refuse("history_of");
  }
}

}  // namespace

void adopt_networks(FitOptions& options, const Model& model, const std::function<bool(std::string_view)>& is_given) {
  const auto members = static_cast<int>(model.members.size());
  const Architecture first = model.members.front().shape.architecture();
  const auto refuse = [&](const char* name) {
    throw InputError(fmt::format("{0} contradicts {1}, whose network is {2}; leave {0} out", setting(name),
                                 setting("warm_start"), model.describe()));
  };
  check_columns(load_options(options), model.schema);
  if (!options.quantiles.empty() && std::set(options.quantiles.begin(), options.quantiles.end()) !=
                                        std::set(model.schema.quantiles.begin(), model.schema.quantiles.end()))
    refuse("quantiles");
  options.quantiles = model.schema.quantiles;
  ModelSpec spec = model_spec(options);
  if (!spec.mix.empty()) {
    const auto fits = [&](const MemberSpec& own, const Network& network) {
      return !own.only_calibrates && spec.architecture(own) == network.shape.architecture() &&
             (spec.linear_of(own) != Linear::kNone) == (network.shape.linear_units > 0);
    };
    if (!std::ranges::equal(spec.mix, model.members, fits)) refuse("member");
    return;
  }
  const auto differs = [&](const char* name, const auto& asked, const auto& found) {
    if (is_given(name) && asked != found) refuse(name);
  };
  differs("hidden", spec.hidden, first.hidden);
  differs("activation", spec.activation, first.activation);
  differs("bins", spec.bins, first.bins);
  for (const auto& [name, step] : kPreparationSteps) differs(name, spec.preparation.*step, first.preparation.*step);
  const bool is_linear = model.members.front().shape.linear_units > 0;
  differs("linear", spec.linear, is_linear);
  if (is_given("ensemble") && members > 1 && spec.ensemble != members) {
    throw InputError(fmt::format("{0} contradicts {1}, which has {2} members; leave {0} out", setting("ensemble"),
                                 setting("warm_start"), members));
  }
  spec.hidden = first.hidden;
  spec.activation = first.activation;
  spec.bins = first.bins;
  spec.linear = is_linear;
  spec.preparation = first.preparation;
  if (members > 1) spec.ensemble = members;
  for (int i = 0; (first.bounds || (members > 1 && model.is_mixed())) && i < members; ++i) {
    const auto& [shape, weights, share] = model.members[i];
    MemberSpec& own = spec.mix.emplace_back();
    own.set_architecture(shape.architecture(), first.preparation);
    if ((shape.linear_units > 0) != is_linear) own.linear = is_linear ? Linear::kNone : Linear::kBeside;
    own.seed = i;
    own.weight = share;
  }
  set_model(options, spec);
}

void adopt_networks(FitOptions& options, const Model& model) {
  FitOptions given = options, defaults;
  const std::vector<Setting> own = settings_of(given), usual = settings_of(defaults);
  adopt_networks(options, model, [&](std::string_view name) {
    return std::ranges::find(own, name, &Setting::name)->get() != std::ranges::find(usual, name, &Setting::name)->get();
  });
}

void require_known_rows(const Model& model, const SplitOptions& split, std::string_view name) {
  if (split.validated_later) {
    throw InputError(
        fmt::format("{}: with {}, a fold would hold out rows that the networks have trained on; for intervals, give {}",
                    setting("member"), setting("warm_start"), setting("calibrate")));
  }
  if (model.trained_rows || !split.holds_out()) return;
  throw InputError(fmt::format(
      "{}: {} does not say which rows it trained on, so a score on held-out rows could flatter it. If it has seen none "
      "of these rows, set {}; otherwise hold none out, as with {}, and score it on other data",
      setting("warm_start"), name, setting("new_rows"), setting("test_fraction", "0")));
}

}  // namespace mlptrain
