// Fills c_header.mustache. Users' text reaches it only as identifiers and comments of plain characters.
#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <cmath>
#include <kainjow/mustache.hpp>
#include <map>
#include <sstream>
#include <utility>

#include "core/embed.hpp"
#include "export/formats.hpp"
#include "export/probes.hpp"
#include "features/target_past.hpp"
#include "model/adaptation.hpp"
#include "model/predictor.hpp"
#include "model/quantiles.hpp"
#include "model/scores.hpp"
#include "table/words.hpp"

namespace mlptrain {

MLPTRAIN_EMBED(embedded_header_template, MLPTRAIN_HEADER_TEMPLATE)

namespace {

using Items = std::vector<std::string>;

constexpr int kTestRows = 8;
constexpr double kTestTolerance = 1e-4;  // As a share of a target's standard deviation.

// Keeps letters and digits. A run of other characters becomes one underscore, since two are reserved in C++.
std::string identifier(std::string_view text) {
  constexpr std::size_t kLongest = 40;
  std::string name;
  for (const char c : text.substr(0, kLongest)) {
    const bool is_plain = is_letter(c) || is_digit(c);
    if (is_plain || !(name.empty() || name.ends_with('_'))) name += is_plain ? c : '_';
  }
  if (name.ends_with('_')) name.pop_back();
  return name;
}

// The sign of a number is spelled out, since gear -1 is not gear 1.
std::string with_sign_spelled(const std::string& level) {
  return level.size() > 1 && level[0] == '-' && (is_digit(level[1]) || level[1] == '.') ? "minus_" + level.substr(1)
                                                                                        : level;
}

// Replaces what could end a comment, begin one, join lines or make a trigraph.
std::string comment_text(std::string text) {
  std::ranges::replace_if(
      text, [](unsigned char c) { return c < ' ' || c > '~' || c == '*' || c == '\\' || c == '?'; }, '_');
  return text;
}

template <class Real>
std::string literal(Real value) {
  if (std::isnan(value)) return "(double)NAN";
  if (std::isinf(value)) return value < 0 ? "-HUGE_VAL" : "HUGE_VAL";
  std::string text = fmt::format("{}", value);
  if (text.find_first_of(".e") == text.npos) text += ".0";
  return std::is_same_v<Real, float> ? text + 'f' : text;
}

std::string braced(std::span<const double> values) {
  Items items(values.size());
  std::ranges::transform(values, items.begin(), literal<double>);
  return fmt::format("{{{}}}", fmt::join(items, ", "));
}

// An array's elements. C has no empty array, so there is always at least `filler`.
std::string elements(const Items& items, const std::string& filler = "0") {
  constexpr std::size_t kLineLength = 110;
  std::string text;
  std::size_t line_start = 0;
  for (const std::string& item : items) {
    if (!text.empty() && text.size() - line_start + item.size() > kLineLength) line_start = text.append("\n").size();
    text.append(text.size() == line_start ? "  " : " ").append(item).append(",");
  }
  return (items.empty() ? "  " + filler : text) + '\n';
}

class HeaderWriter {
 public:
  HeaderWriter(const Model& model, const std::string& stem, std::optional<double> level)
      : model_(model), schema_(model.schema), level_(level), name_(identifier(stem)) {
    if (name_.empty() || is_digit(name_.front())) name_ = identifier("model_" + name_);
    std::ranges::transform(name_, std::back_inserter(upper_name_), [](unsigned char c) { return std::toupper(c); });
  }

  Header write() {
    set("name", name_);
    set("NAME", upper_name_);
    set("model", comment_text(fmt::format("Predicts {}.", listed(names_of(schema_.targets)))));
    add_places();
    add_columns();
    add_log_rules();
    add_transforms();
    add_target_past();
    add_adaptation();
    add_input_maps();
    add_networks();
    if (level_) add_intervals();
    add_self_test();
    kainjow::mustache::mustache page{std::string(embedded_header_template())};
    page.set_custom_escape([](const std::string& code) { return code; });
    return {page.render(fields_), describe()};
  }

 private:
  template <class Value>
  void set(const char* key, const Value& value) {
    fields_.set(key, fmt::format("{}", value));
  }

  void add_places() {
    struct Macro {
      std::string name, value, comment;
      bool is_exact;  // Its name spells the user's text just as it is.
    };
    std::vector<Macro> macros;
    const auto define = [&](const char* kind, const std::string& name, const std::string& value,
                            const std::string& comment) {
      const std::string text = fmt::format("{}_{}", kind, name);
      macros.push_back({fmt::format("{}_{}", upper_name_, identifier(text)), value, comment, identifier(text) == text});
    };
    for (std::size_t i = 0; i < schema_.features.size(); ++i) {
      const Column& column = schema_.features[i];
      define("IN", column.name, std::to_string(i), column.name);
      for (std::size_t level = 0; level < column.levels.size(); ++level) {
        define("IS", column.name + "_" + with_sign_spelled(column.levels[level]),
               column.kind == ColumnKind::kCategory ? std::to_string(level)
                                                    : fmt::format("{}_STATE({})", upper_name_, level),
               column.name + " is " + column.levels[level]);
      }
    }
    if (schema_.has_calendar()) {
      define("IN", schema_.keys.time_name(), std::to_string(schema_.features.size()),
             schema_.keys.time_name() + ", in seconds since 1970-01-01 00:00 by the " + schema_.keys.clock_name());
    }
    for (std::size_t i = 0; i < schema_.targets.size(); ++i)
      define("OUT", schema_.targets[i].name, std::to_string(i), schema_.targets[i].name);
    for (std::size_t i = schema_.targets.size(); const std::string& name : quantile_names(schema_))
      define("OUT", name, std::to_string(i++), name);
    // Where several things would have one name, a reader could take it for any of them. So only one that is spelled
    // just so may have it, and the others get a number.
    std::map<std::string, std::pair<int, int>> uses;  // How many want the name, and how many of them exactly.
    for (const Macro& macro : macros)
      uses[macro.name] = {uses[macro.name].first + 1, uses[macro.name].second + (macro.is_exact ? 1 : 0)};
    std::map<std::string, int> copies;
    std::string text;
    for (const auto& [name, value, comment, is_exact] : macros) {
      std::string own = name;
      if (uses[name].first > 1 && !(is_exact && uses[name].second == 1)) {
        do own = fmt::format("{}_alt{}", name, ++copies[name]);
        while (!uses.try_emplace(own, 1, 0).second);
      }
      text += fmt::format("#define {} {} /* {} */\n", own, value, comment_text(comment));
    }
    set("places", text);
    set("output", needs_double_outputs(schema_) ? "double" : "float");
    set("features", schema_.sources().size());
    set("targets", schema_.targets.size());
    set("outputs", schema_.targets.size() * (1 + schema_.quantiles.size()));
    set("values", schema_.targets.size() + model_.quantile_outputs());
    fields_.set("quantiles", model_.quantile_outputs() > 0);
  }

  void add_columns() {
    Items features, codes, remembered, scalings;
    for (std::size_t i = 0; const Column& column : schema_.features) {
      const auto [low, high] = usual_range(column);
      const std::vector<double> own =
          column.kind == ColumnKind::kCategory ? std::vector<double>() : with_float_forms(codes_of(schema_, column));
      std::ranges::transform(own, std::back_inserter(codes), literal<double>);
      features.push_back(fmt::format("{{{}, {}, {}, {}, {}, {:d}, {}, {}, {:d}, {:d}}}", literal(column.fill),
                                     literal(low), literal(high), literal(overload_limit(schema_, column)),
                                     column.levels.size(), column.kind == ColumnKind::kCategory, own.size(),
                                     std::ranges::count(schema_.transforms, i, &Transform::source), column.is_held,
                                     static_cast<bool>(rules_.has_history[i])));
      const auto [least, most] = remembered_range(column);
      if (schema_.follows_rows()) remembered.push_back(braced(std::array{least, most}));
      ++i;
    }
    if (const auto count = std::ranges::count(schema_.transforms, kTimeSource, &Transform::source); count > 0)
      features.push_back(fmt::format("{{0, -HUGE_VAL, HUGE_VAL, HUGE_VAL, 0, 0, 0, {}, 0, 0}}", count));
    std::vector<Scaling> all = schema_.input_scalings();
    for (const Column& target : schema_.targets) all.push_back(target.scaling.front());
    for (const auto& [offset, scale] : all) scalings.push_back(braced(std::array{offset, scale}));
    set("feature_table", elements(features));
    set("missing_codes", elements(codes));
    set("remembered_ranges", elements(remembered));
    set("scalings", elements(scalings));
    flash_bytes_ += 48 * features.size() + 16 * remembered.size() + 8 * codes.size() + 16 * scalings.size();
  }

  void add_log_rules() {
    const KeyColumns& keys = schema_.keys;
    fields_.set("log", schema_.follows_rows());
    fields_.set("clock", schema_.follows_rows() && keys.interval > 0);
    fields_.set("reads_time",
                schema_.follows_rows() && keys.interval > 0 && schema_.has_calendar() && !keys.earlier_rules);
    set("time_unit",
        keys.time_kind.value_or(TimeKind::kNumber) == TimeKind::kNumber ? "the unit of the logs' time" : "seconds");
    for (const auto& [key, value] : {std::pair("interval", keys.interval),
                                     {"hold", LogRules::kHold},
                                     {"jitter", LogRules::kJitter},
                                     {"uneven", LogRules::kUneven},
                                     {"rows_per_gap", LogRules::kRowsPerGap},
                                     {"shortest_span", rules_.shortest_span},
                                     {"longest_span", rules_.longest_span},
                                     {"longest_lag", rules_.longest_lag},
                                     {"warm_up", rules_.warm_up},
                                     {"longest_step", rules_.longest_step},
                                     {"long_gap", rules_.long_gap}})
      set(key, literal(value));
  }

  // Each kind in use has one case of a switch, so the code does not grow with the columns.
  void add_transforms() {
    Items table, parameters;
    std::map<const TransformKind*, std::size_t> numbers;
    std::string cases;
    std::size_t past = 0;
    for (const Transform& each : schema_.transforms) {
      if (schema_.reads_target(each)) continue;
      past += each.kind->state_size(each);
      if (numbers.try_emplace(each.kind, numbers.size()).second) {
        cases += fmt::format("          case {}: {{\n", numbers[each.kind]);
        std::istringstream code(each.kind->c_code());
        for (std::string line; std::getline(code, line);) cases += fmt::format("            {}\n", line);
        cases += "          } break;\n";
      }
      table.push_back(fmt::format("{{{}, {}, {}, {}}}", numbers[each.kind], each.scaling.size(), each.parameters.size(),
                                  each.kind->state_size(each)));
      for (const double parameter : each.parameters) parameters.push_back(literal(parameter));
    }
    set("transform_table", elements(table));
    set("parameters", elements(parameters));
    set("cases", cases);
    set("past", std::max<std::size_t>(past, 1));
    state_values_ += std::max<std::size_t>(past, 1);
    flash_bytes_ += 12 * table.size() + 8 * parameters.size();
  }

  // Every target has the same inputs: its measured values, and then the predictions that are fed back.
  void add_target_past() {
    const HistoryOptions history = history_options_of(schema_);
    std::vector<double> waits(schema_.targets.size());
    std::size_t values = 0, first_input = 0;
    for (const Transform& each : schema_.transforms) {
      if (each.source < schema_.features.size()) first_input += each.scaling.size();
      if (each.kind != &kMeasured) continue;
      values = MeasuredPast(each).values;
      waits[each.source - schema_.features.size()] = MeasuredPast(each).wait;
    }
    Items table;
    for (std::size_t t = 0; t < schema_.targets.size(); ++t) {
      const Column& target = schema_.targets[t];
      const auto [least, most] = remembered_range(target);
      const auto [low, high] = feedback_range(target);
      table.push_back(braced(std::array{target.fill, spread_of(target), least, most, low, high, waits[t]}));
    }
    set("target_table", elements(table));
    fields_.set("measured", values > 0);
    fields_.set("feedback", history.feedback > 0);
    fields_.set("target_past", values > 0 || history.feedback > 0);
    set("measured_values", values);
    set("target_delay", history.target_delay);
    set("fed_back_values", history.feedback);
    set("first_target_input", first_input);
    set("target_inputs", (values + history.feedback) * schema_.targets.size());
    set("plain_features", schema_.features.size());
    state_values_ += schema_.targets.size() * (values + history.feedback + (values > 0 ? 2 : 0));
  }

  void add_adaptation() {
    using Rules = AdaptationRules;
    Items inputs;
    for (const auto& [input, scaling] : slope_inputs(schema_))
      inputs.push_back(fmt::format("{{{}, {}, {}}}", input, literal(scaling.offset), literal(scaling.scale)));
    set("slope_inputs", elements(inputs, "{0, 0, 1}"));
    set("terms", Rules::kOtherTerms + inputs.size());
    set("gains", braced(Rules::kGains));
    set("gain_count", Rules::kGains.size());
    for (const auto& [key, value] : {std::pair("memory", Rules::kMemory),
                                     {"sharpness", Rules::kSharpness},
                                     {"most_error", Rules::kMostError},
                                     {"error_rate", Rules::kErrorRate},
                                     {"first_error", Rules::kFirstError},
                                     {"least_error", Rules::kLeastError},
                                     {"width_rate", Rules::kWidthRate},
                                     {"most_log_width", Rules::kMostLogWidth},
                                     {"offset_drift", Rules::kOffsetDrift},
                                     {"slope_variance", Rules::kSlopeVariance},
                                     {"slope_memory", Rules::kSlopeMemory},
                                     {"largest_term", Rules::kLargestTerm},
                                     {"miss_share", 1 - level_.value_or(kUsualLevel)}})
      set(key, literal(value));
  }

  void add_input_maps() {
    Items maps, ranks, knots, whitened, weights;
    for (const Network& network : model_.members) {
      const InputMap* map = network.shape.input_map.get();
      if (map == nullptr) continue;
      multiplications_ += map->ranks.size() + map->weights.size();
      if (!map_numbers_.try_emplace(map, map_numbers_.size()).second) continue;
      maps.push_back(fmt::format("{{{}, {}, {}, {}, {}, {}}}", map->ranks.size(), map->whitened.size(),
                                 map->biases.size(), ranks.size(), whitened.size(), weights.size()));
      for (const InputMap::Ranks& each : map->ranks) {
        ranks.push_back(fmt::format("{{{}, {}, {}}}", each.input, each.knots.size(), knots.size()));
        for (std::size_t k = 0; k < each.knots.size(); ++k)
          knots.push_back(fmt::format("{{{}, {}}}", literal(each.knots[k]), literal(each.values[k])));
      }
      for (const int input : map->whitened) whitened.push_back(std::to_string(input));
      for (std::size_t i = 0; i < map->biases.size(); ++i) {
        weights.push_back(literal(map->biases[i]));
        std::ranges::transform(row_of(map->weights, i, map->whitened.size()), std::back_inserter(weights),
                               literal<float>);
      }
    }
    fields_.set("prepares", !maps.empty());
    set("input_maps", elements(maps));
    set("ranks", elements(ranks, "{0, 0, 0}"));
    set("rank_knots", elements(knots, "{0, 0}"));
    set("whitened", elements(whitened));
    set("component_weights", elements(weights));
    set("largest_component", literal(InputMap::kLargestComponent));
    flash_bytes_ += 24 * maps.size() + 12 * ranks.size() + 8 * knots.size() + 4 * (whitened.size() + weights.size());
  }

  void add_networks() {
    Items ramps, networks, widths, weights;
    std::map<std::pair<int, int>, std::size_t> first_ramps;  // By the input map and the number of bins.
    const std::vector<int>& spread_members = model_.calibration.spread_members;
    bool has_silu = false;
    for (const auto& [shape, values, share] : model_.members) {
      const int map = shape.input_map ? map_numbers_.at(shape.input_map.get()) : -1;
      if (first_ramps.try_emplace({map, shape.bins}, ramps.size()).second) {
        for (const auto& [input, center, slope, height] : shape.ramps)
          ramps.push_back(fmt::format("{{{}, {}, {}, {}}}", input, literal(center), literal(slope), literal(height)));
      }
      has_silu |= shape.activation == Activation::kSilu;
      networks.push_back(fmt::format("{{{}, {}, {}, {:d}, {}, {}, {}, {}}}", literal(share / model_.total_share()),
                                     literal(shape.quantiles.empty() ? 0 : share / model_.quantile_share()),
                                     shape.hidden.size() + 1, shape.activation == Activation::kSilu, shape.ramps.size(),
                                     std::ranges::count(spread_members, std::ssize(networks)), map,
                                     first_ramps[{map, shape.bins}]));
      multiplications_ += shape.ramps.size();
      for (const Layer& layer : shape.layers()) {
        widths.push_back(std::to_string(layer.outputs));
        widest_ = std::max({widest_, layer.inputs, layer.outputs});
        multiplications_ += layer.bias_offset - layer.weight_offset;
        for (std::size_t unit = 0; std::cmp_less(unit, layer.outputs); ++unit) {
          weights.push_back(literal(values[layer.bias_offset + unit]));
          for (const float weight : std::span(values).subspan(layer.weight_offset + unit * layer.inputs, layer.inputs))
            weights.push_back(literal(weight));
        }
      }
    }
    set("ramps", elements(ramps, "{0, 0, 0, 0}"));
    set("networks", elements(networks));
    set("widths", elements(widths));
    set("weights", elements(weights));
    set("members", networks.size());
    set("inputs", schema_.inputs());
    set("widest", widest_);
    fields_.set("silu", has_silu);
    fields_.set("spread", level_.has_value() && !spread_members.empty());
    flash_bytes_ += 16 * ramps.size() + 40 * networks.size() + 4 * widths.size() + 4 * weights.size();
  }

  void add_intervals() {
    const Calibration& calibration = model_.calibration;
    Items table;
    std::size_t most_knots = 2;  // With one knot, compilers warn of a loop that never runs.
    for (std::size_t t = 0; t < calibration.targets.size(); ++t) {
      auto [knots, half_widths, spread_weight, quantile_weight] = calibration.targets[t].difficulty;
      for (double& width : half_widths) width *= calibration.quantile(t, *level_);
      most_knots = std::max(most_knots, knots.size());
      table.push_back(fmt::format("{{{}, {}, {}, {}, {}}}", literal(spread_weight), literal(quantile_weight),
                                  knots.size(), braced(knots), braced(half_widths)));
    }
    fields_.set("intervals", true);
    set("level", *level_);
    set("knots", most_knots);
    set("interval_table", elements(table));
    flash_bytes_ += (24 + 16 * most_knots) * table.size();
  }

  void add_self_test() {
    const Probes probes = make_probes(model_, kTestRows, /*as_log=*/true, level_);
    Items rows, steps, answers, tolerances;
    for (const std::vector<ProbeCell>& row : probes.rows) {
      std::vector<double> numbers(row.size());
      std::ranges::transform(row, numbers.begin(), &ProbeCell::number);
      rows.push_back(braced(numbers));
    }
    for (const double each : probes.steps) steps.push_back(literal(each * schema_.keys.interval));
    set("test_steps", elements(steps));
    Items measured(probes.measured.size());
    std::ranges::transform(probes.measured, measured.begin(), braced);
    set("test_measured", elements(measured));
    const Answers& expected = probes.answers;
    const Prediction& prediction = expected.prediction;
    const Bounds& bounds = expected.bounds;
    for (int row = 0; row < kTestRows; ++row) {
      Items own;
      for (const std::vector<double>* values : {&prediction.values, &bounds.lower, &bounds.upper}) {
        if (values->empty()) continue;
        const auto means = row_of(*values, row, schema_.targets.size());
        std::vector<double> all(means.begin(), means.end());
        for (const double each : row_of(prediction.quantiles, row, schema_.targets.size() * schema_.quantiles.size()))
          all.push_back(own.empty() ? each : NAN);
        own.push_back(braced(all));
      }
      answers.push_back(fmt::format("{{{}}}", fmt::join(own, ", ")));
    }
    for (const Column& target : schema_.targets) tolerances.push_back(literal(kTestTolerance * spread_of(target)));
    set("test_row_count", kTestRows);
    set("answers", level_ ? 3 : 1);
    set("test_rows", elements(rows));
    set("test_answers", elements(answers));
    set("tolerances", elements(tolerances));
  }

  [[nodiscard]] std::string describe() const {
    constexpr std::size_t kFrameBytes = 160;
    const std::size_t stack = 4 * (schema_.inputs() + 2 * widest_) + 24 * schema_.targets.size() +
                              8 * model_.quantile_outputs() + kFrameBytes;
    Items names;
    for (const InputSource& source : schema_.sources()) names.push_back(source.name);
    return fmt::format(
        "{0}_reset, {0}_predict{1} and {0}_self_test.\nInputs, in order: {2}\n{10}{7}{8}{9}"
        "Flash: {3} bytes of constants, and a few kilobytes of code and math.h.\n"
        "RAM: {4} bytes for a {0}_state, and about {5} of stack.\nMultiplications: {6} a row.\n",
        name_, level_ ? fmt::format(", {}_predict_interval ({:g}%)", name_, 100 * *level_) : "", fmt::join(names, ", "),
        count_text(flash_bytes_),
        count_text(8 * (state_values_ + (schema_.follows_rows() ? 4 + 3 * schema_.sources().size() : 0))),
        count_text(stack), count_text(multiplications_),
        needs_double_outputs(schema_) ? "The outputs are double, since a float cannot hold the target's digits.\n" : "",
        schema_.follows_rows() && schema_.keys.interval > 0
            ? fmt::format("Rows are taken to be {} apart, unless {}_elapse says otherwise.\n",
                          interval_text(schema_.keys.interval, schema_.keys.time_kind.value_or(TimeKind::kNumber)),
                          name_)
            : "",
        schema_.has_measured_inputs()
            ? fmt::format(
                  "Before a row, give {}_observe the measured values that have just become known, usually {} late.\n",
                  name_, counted(history_options_of(schema_).target_delay, "row"))
            : fmt::format("To adapt to measured values, define {}_ADAPT as their delay in rows, and call {}_observe.\n",
                          upper_name_, name_),
        schema_.quantiles.empty()
            ? ""
            : fmt::format("After the targets, `out` holds: {}\n", fmt::join(quantile_names(schema_), ", ")));
  }

  const Model& model_;
  const Schema& schema_;
  LogRules rules_{schema_};
  std::optional<double> level_;
  std::string name_, upper_name_;
  kainjow::mustache::data fields_;
  std::map<const InputMap*, int> map_numbers_;
  std::size_t state_values_ = 0;
  std::size_t flash_bytes_ = 0, multiplications_ = 0;  // Sizes are those of a 32-bit chip.
  int widest_ = 0;
};

}  // namespace

Header encode_c_header(const Model& model, const std::string& stem, std::optional<double> interval_level) {
  return HeaderWriter(model, stem, interval_level).write();
}

}  // namespace mlptrain
