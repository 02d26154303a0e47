#include "export/probes.hpp"

#include <algorithm>
#include <cfloat>
#include <cmath>

#include "core/random.hpp"
#include "features/schema_fit.hpp"
#include "features/target_past.hpp"
#include "table/column_builder.hpp"

namespace mlptrain {
namespace {

ProbeCell probe_cell(const Schema& schema, std::uint32_t feature, int row) {
  constexpr int kRowsPerFault = 8;
  const Column& column = schema.features[feature];
  const double draw = random_words(0, RandomUse::kSampling, row, 0, feature).word[0] * 0x1p-32;
  const bool is_odd = feature % 3 == static_cast<std::uint32_t>(row / kRowsPerFault % 3);
  if (is_odd && row % kRowsPerFault == 2) return {};
  if (column.kind == ColumnKind::kCategory) {
    if (is_odd && row % kRowsPerFault == 6) return {-1, "a level that training never saw"};
    const auto level = static_cast<std::size_t>(draw * static_cast<double>(column.levels.size()));
    if (row % 2 == 0 || column.spellings.empty())
      return {column.levels[level] == missing_level(schema.exact_levels) ? NAN : static_cast<double>(level),
              column.levels[level]};
    const auto other =
        std::next(column.spellings.begin(), static_cast<std::ptrdiff_t>(row / 2 % column.spellings.size()));
    return {static_cast<double>(other->second), other->first};
  }
  const std::vector<double> codes = codes_of(schema, column);
  if (is_odd && row % kRowsPerFault == 6 && !codes.empty()) return {codes[row / kRowsPerFault % codes.size()]};
  const double near_mean = column.fill + (draw - 0.5) * spread_of(column);
  return {row % 4 == 3 ? std::lerp(column.min, column.max, draw) : std::clamp(near_mean, column.min, column.max)};
}

}  // namespace

Probes make_probes(const Model& model, int rows, bool as_log, std::optional<double> interval) {
  const Schema& schema = model.schema;
  Probes probes = {std::vector<std::vector<ProbeCell>>(rows), std::vector<double>(rows, 1), {}};
  Table table = {"made-up rows", 0, rows, {}};
  const std::vector<double> na = numbers_among(schema.na);
  for (std::uint32_t i = 0; i < schema.features.size(); ++i) {
    const Column& column = schema.features[i];
    std::vector<double> numbers;
    std::vector<std::string> texts;
    for (int row = 0; row < rows; ++row) {
      const ProbeCell& cell = probes.rows[row].emplace_back(probe_cell(schema, i, row));
      const bool is_na = std::ranges::any_of(na, [&](double code) { return is_same_code(code, cell.number); });
      numbers.push_back(is_na ? NAN : cell.number);
      texts.push_back(cell.text);
    }
    table.columns.push_back(column.kind == ColumnKind::kCategory ? text_column(column.name, texts)
                                                                 : number_column(column.name, numbers.data(), rows));
  }
  for (std::size_t t = 0; t < schema.targets.size() && schema.has_measured_inputs(); ++t) {
    const Column& target = schema.targets[t];
    probes.measured.resize(rows);
    std::vector<double> numbers;
    for (int row = 0; row < rows; ++row) {
      numbers.push_back(
          row == 1 ? NAN : std::clamp(target.fill + 0.1 * (row % 3) * spread_of(target), target.min, target.max));
      probes.measured[row].push_back(numbers.back());
    }
    table.columns.push_back(number_column(known_name(target), numbers.data(), rows));
  }
  blank_model_codes(table, schema, CodeSearch::kNowhere, {});
  const bool follows_clock = as_log && schema.keys.interval > 0 && !schema.keys.earlier_rules;
  double time = 1.7e9;
  for (int row = 0; row < rows; ++row) {
    if (follows_clock && row == rows - 2) probes.steps[row] = 2.5;
    time += schema.keys.interval > 0 && as_log ? probes.steps[row] * schema.keys.interval : 1e5;
    if (schema.has_calendar() || follows_clock) table.time_cells.typed.push_back({time, NAN});
    if (schema.has_calendar()) probes.rows[row].push_back({time});
    table.group_cells.push_back(as_log ? "log" : std::to_string(row));
  }
  probes.answers = Predictor(model, Device{}, {.keys = {}, .interval = interval}).predict(table);
  return probes;
}

bool needs_double_outputs(const Schema& schema) {
  constexpr double kCoarsest = 5e-4;  // The gap between neighbouring floats, in the target's standard deviations.
  return std::ranges::any_of(schema.targets, [](const Column& target) {
    const double size = std::abs(target.fill) + spread_of(target);
    return size * FLT_EPSILON > kCoarsest * spread_of(target) || size > FLT_MAX / 1e3 ||
           spread_of(target) < FLT_MIN * 1e3;
  });
}

}  // namespace mlptrain
