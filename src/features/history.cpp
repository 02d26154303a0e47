#include "features/history.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <limits>
#include <utility>

#include "core/setting.hpp"
#include "core/shape.hpp"
#include "features/calendar.hpp"
#include "mlptrain/error.hpp"
#include "table/column_names.hpp"
#include "table/column_type.hpp"
#include "table/hash.hpp"
#include "table/words.hpp"
#include "table/workers.hpp"

namespace mlptrain {
namespace {

constexpr std::size_t kBlockFeatures = 8;
using Values = std::array<double, kBlockFeatures>;

// Up to so many neighbouring features that have history. They are worked on side by side, which vectorises, and one
// thread takes them all, so that threads seldom write to the same cache line.
class FeatureBlock {
 public:
  // A group's state is its count of rows, the averages as [span, feature], and then a ring of each feature's last
  // values. NaN is a value not yet seen, or a gap.
  using State = std::vector<double>;

  struct Feature {
    const Cells& cells;
    const Column& column;
    std::size_t first_input;  // Of its averages, among all inputs. Its lags follow.
  };

  void add(const Feature& feature) {
    const std::vector<int>& spans = feature.column.spans;
    rates_.resize(std::max(rates_.size(), spans.size()));
    for (std::size_t i = 0; i < spans.size(); ++i) rates_[i][features.size()] = 2.0 / (spans[i] + 1);
    fills_[features.size()] = feature.column.fill;
    ring_values_ += feature.column.lags.empty() ? 0 : feature.column.lags.back();
    features.push_back(feature);
  }

  [[nodiscard]] std::size_t spans() const { return rates_.size(); }

  static void clear(State& state) {
    std::ranges::fill(state, NAN);
    state.front() = 0;
  }

  [[nodiscard]] State fresh_state() const {
    State state(1 + spans() * kBlockFeatures + ring_values_);
    clear(state);
    return state;
  }

  // Takes in one row. Calls on_averages(span's index, values) and on_lag(feature, lag's index, value), with gaps
  // filled.
  template <class OnAverages, class OnLag>
  void advance(RowIndex row, State& state, const OnAverages& on_averages, const OnLag& on_lag) const {
    Values values{};
    for (std::size_t i = 0; i < features.size(); ++i) values[i] = features[i].cells[row];
    double* __restrict next = state.data() + 1;
    for (std::size_t span = 0; span < spans(); ++span, next += kBlockFeatures) {
      Values averages;
      for (std::size_t i = 0; i < kBlockFeatures; ++i) {
        const double before = std::isnan(next[i]) ? values[i] : next[i];
        const double after = before + rates_[span][i] * (values[i] - before);
        next[i] = std::isnan(values[i]) ? before : after;
        averages[i] = std::isnan(next[i]) ? fills_[i] : next[i];
      }
      on_averages(span, averages);
    }
    const auto count = static_cast<std::size_t>(state[0]++);
    for (std::size_t i = 0; ring_values_ > 0 && i < features.size(); ++i) {
      const std::vector<int>& lags = features[i].column.lags;
      if (lags.empty()) continue;
      const std::size_t length = lags.back(), head = count % length;
      if (count == 0) std::fill_n(next, length, values[i]);
      for (std::size_t lag = 0; lag < lags.size(); ++lag) {
        const double earlier = next[head + (std::cmp_less(head, lags[lag]) ? length : 0) - lags[lag]];
        on_lag(features[i], lag, std::isnan(earlier) ? fills_[i] : earlier);
      }
      next[head] = values[i];
      next += length;
    }
  }

  // For standardising: the offset, and the inverse of the scale, of the input that `index` picks for each feature.
  template <class Index>
  [[nodiscard]] std::pair<Values, Values> scalings(const Index& index) const {
    std::pair<Values, Values> result = {};
    for (std::size_t i = 0; i < features.size(); ++i) {
      const Scaling& scaling = features[i].column.scaling[index(features[i].column)];
      result.first[i] = scaling.offset;
      result.second[i] = 1 / scaling.scale;
    }
    return result;
  }

  std::vector<Feature> features;

 private:
  std::vector<Values> rates_;
  Values fills_{};
  std::size_t ring_values_ = 0;
};

constexpr auto kIgnore = [](const auto&...) {};

// The features of a block have the same number of spans.
std::vector<FeatureBlock> make_blocks(const Schema& schema, const Table& table) {
  std::vector<FeatureBlock> blocks;
  std::size_t first_input = 0;
  for (std::size_t i = 0; i < schema.features.size(); first_input += schema.features[i++].scaling.size()) {
    const Column& column = schema.features[i];
    if (column.history_inputs() == 0) continue;
    if (blocks.empty() || blocks.back().features.size() == kBlockFeatures ||
        blocks.back().spans() != column.spans.size())
      blocks.emplace_back();
    blocks.back().add({table.columns[i].cells, column, first_input + column.first_history_input()});
  }
  return blocks;
}

// Calls step(row, its group's state) for the table's rows, each group in time order. The states are kept in `saved`, if
// that is given.
template <class Step>
void walk(const Table& table, const FeatureBlock& block, std::vector<FeatureBlock::State>* saved, const Step& step) {
  const RowKeys& keys = table.keys;
  const FeatureBlock::State fresh = block.fresh_state();
  // The file's own order is far kinder to the cache where groups are interleaved, but needs the states of all at once.
  std::vector<FeatureBlock::State> own;
  const std::size_t groups = keys.groups.empty() ? 1 : std::ranges::max(keys.groups) + 1;
  const bool as_in_file =
      keys.in_time_order && (saved != nullptr || std::cmp_less(8 * groups * fresh.size(), table.rows));
  if (saved == nullptr && as_in_file) saved = &own;
  if (saved != nullptr && saved->size() < groups) saved->resize(groups, fresh);
  FeatureBlock::State scratch;
  for (std::int64_t place = 0, group = -1; place < table.rows; ++place) {
    const RowIndex row = as_in_file ? static_cast<RowIndex>(place) : keys.row_at(place);
    if (std::exchange(group, keys.group_of(row)) != keys.group_of(row) && saved == nullptr) scratch = fresh;
    step(row, saved != nullptr ? (*saved)[group] : scratch);
  }
}

// A long average varies far less than its feature, so it is standardised on its own.
void scale_averages(Schema& schema, const Table& table, std::span<const RowIndex> train_rows, int threads) {
  constexpr double kLeastScale = 1e-3;  // Of the feature's.
  std::vector<bool> is_training(table.rows);
  for (const RowIndex row : train_rows) is_training[row] = true;
  const std::vector<FeatureBlock> blocks = make_blocks(schema, table);
  std::vector<Scaling> scalings = schema.input_scalings();
  Workers(threads, table.cells()).for_each(blocks.size(), [&](std::size_t task) {
    const FeatureBlock& block = blocks[task];
    const std::pair<Values, Values> own = block.scalings([](const Column&) { return 0; });
    std::vector<Values> sums(block.spans()), squares(block.spans());
    const auto add = [&](std::size_t span, const Values& averages) {
      Values sum = sums[span], square = squares[span];
      for (std::size_t i = 0; i < kBlockFeatures; ++i) {
        const double scaled = (averages[i] - own.first[i]) * own.second[i];
        sum[i] += scaled;
        square[i] += scaled * scaled;
      }
      sums[span] = sum;
      squares[span] = square;
    };
    walk(table, block, nullptr, [&](RowIndex row, FeatureBlock::State& state) {
      is_training[row] ? block.advance(row, state, add, kIgnore) : block.advance(row, state, kIgnore, kIgnore);
    });
    const auto count = static_cast<double>(train_rows.size());
    for (std::size_t i = 0; i < block.features.size(); ++i) {
      for (std::size_t span = 0; span < block.spans(); ++span) {
        Scaling& scaling = scalings[block.features[i].first_input + span];
        const double mean = sums[span][i] / count, deviation = std::sqrt(squares[span][i] / count - mean * mean);
        if (deviation > kLeastScale && std::isfinite(deviation))
          scaling = {scaling.offset + mean * scaling.scale, deviation * scaling.scale};
      }
    }
  });
  auto next = scalings.begin();
  for (Column& column : schema.features) {
    for (Scaling& scaling : column.scaling) scaling = *next++;
  }
}

// Each is four times the last, up to about the length of a typical group, as far as there are inputs to spare.
std::vector<int> spans_to_choose_from(const Table& table, std::int64_t most) {
  std::vector<std::int64_t> sizes;
  for (RowIndex row = 0; row < table.rows; ++row) {
    sizes.resize(std::max<std::size_t>(sizes.size(), table.keys.group_of(row) + 1));
    ++sizes[table.keys.group_of(row)];
  }
  std::ranges::sort(sizes);
  const std::int64_t longest = sizes.size() > 1 ? 2 * sizes[sizes.size() / 2] : table.rows / 10;
  std::vector<int> spans;
  for (const int span : {3, 12, 50, 200, 800, 3200, 12'800}) {
    if (span <= longest) spans.push_back(span);
  }
  while (std::ssize(spans) > most) spans.erase(spans.size() % 2 == 0 ? spans.begin() : spans.end() - 1);
  return spans;
}

std::vector<int> ascending(std::vector<int> values) {
  std::ranges::sort(values);
  values.erase(std::ranges::unique(values).begin(), values.end());
  return values;
}

std::vector<Column*> chosen_features(Schema& schema, const std::vector<std::string>& patterns) {
  std::vector<Column*> numeric;
  for (Column& column : schema.features) {
    if (column.kind != ColumnKind::kCategory) numeric.push_back(&column);
  }
  const auto matches = [](const Column* column, const std::string& pattern) {
    return matches_pattern(column->name, pattern);
  };
  for (const std::string& pattern : patterns) {
    if (std::ranges::any_of(numeric, [&](const Column* column) { return matches(column, pattern); })) continue;
    throw InputError(fmt::format("{} names {}, which is no numeric feature. A target never has history",
                                 setting("history_of"), quote(pattern)));
  }
  if (numeric.empty()) throw InputError("history is made of numeric features, and there are none");
  std::erase_if(numeric, [&](const Column* column) {
    return !patterns.empty() &&
           std::ranges::none_of(patterns, [&](const std::string& each) { return matches(column, each); });
  });
  return numeric;
}

}  // namespace

void add_history(Schema& schema, const Table& table, std::span<const RowIndex> train_rows,
                 const HistoryOptions& options, bool standardize, int threads) {
  if (!options.columns.empty() && !options.uses_past()) {
    throw InputError(fmt::format("{} needs {} or {}", setting("history_of"), setting("history"), setting("lags")));
  }
  if (options.calendar) schema.calendar = fit_calendar(table, train_rows);
  if (options.uses_past()) {
    const std::vector<Column*> columns = chosen_features(schema, options.columns);
    const std::vector<int> lags = ascending(options.lags);
    const std::int64_t spare = (kMaxInputs - schema.inputs()) / std::ssize(columns) - std::ssize(lags);
    const std::vector<int> spans =
        options.choose_spans ? spans_to_choose_from(table, std::max<std::int64_t>(spare, 0)) : ascending(options.spans);
    for (Column* column : columns) {
      column->spans = spans;
      column->lags = lags;
      column->scaling.resize(column->scaling.size() + column->history_inputs(), Scaling(column->scaling.front()));
    }
  }
  if (schema.inputs() > kMaxInputs) {
    throw InputError(fmt::format(
        "history and the calendar would make {} inputs, and the limit is {}. Use fewer spans or lags, or choose "
        "their columns with {}",
        schema.inputs(), kMaxInputs, setting("history_of")));
  }
  if (standardize && schema.has_history()) scale_averages(schema, table, train_rows, threads);
}

std::vector<std::string> describe_history(const Schema& schema) {
  std::vector<std::string> facts, columns, parts;
  for (const Column& column : schema.features) {
    if (column.history_inputs() == 0) continue;
    columns.push_back(column.name);
    parts.clear();
    if (!column.spans.empty()) parts.push_back(fmt::format("averages over {} rows", fmt::join(column.spans, ", ")));
    if (!column.lags.empty()) parts.push_back(fmt::format("lags {}", fmt::join(column.lags, ", ")));
  }
  if (!columns.empty()) {
    facts.push_back(
        fmt::format("History of {}: {}, in {}; {} in all.", listed(columns), fmt::join(parts, " and "),
                    schema.keys.time.empty() ? "the file's order" : "the order of " + schema.keys.time_name(),
                    counted(schema.inputs(), "input")));
  }
  parts.clear();
  const auto [time_of_day, weekday, season] = schema.calendar;
  for (const auto& [used, name] :
       {std::pair(time_of_day, "time of day"), {weekday, "day of the week"}, {season, "season"}}) {
    if (used) parts.emplace_back(name);
  }
  if (!parts.empty()) facts.push_back(fmt::format("Calendar of {}: {}.", schema.keys.time_name(), listed(parts)));
  return facts;
}

std::uint64_t history_fingerprint(const Schema& schema, const Table& table) {
  std::uint64_t hash = 0;
  for (const RowIndex row : table.keys.sequence) hash = mix(hash, row);
  // The other rows' values are in the encoder's fingerprint.
  for (RowIndex row = 0; row < table.rows; ++row) {
    const auto targets = std::span(table.columns).subspan(schema.features.size());
    if (std::ranges::none_of(targets, [&](const TableColumn& target) { return std::isnan(target.cells[row]); }))
      continue;
    hash = mix(hash, row);
    for (std::size_t i = 0; i < schema.features.size(); ++i) {
      if (const double value = table.columns[i].cells[row]; !std::isnan(value))
        hash = mix(hash, std::bit_cast<std::uint64_t>(value));
    }
  }
  return hash;
}

void History::restart(std::int32_t group) {
  for (std::vector<FeatureBlock::State>& of_block : states_) {
    if (group < std::ssize(of_block)) FeatureBlock::clear(of_block[group]);
  }
}

void History::encode(const Table& table, std::span<const RowIndex> rows, float* x) {
  const std::size_t inputs = schema_.inputs();
  const std::size_t first_calendar_input = inputs - schema_.calendar.input_names().size();
  for (std::size_t i = 0; schema_.has_calendar() && i < rows.size(); ++i) {
    encode_calendar(schema_.calendar, table.keys.wall_clock.empty() ? NAN : table.keys.wall_clock[rows[i]],
                    x + i * inputs + first_calendar_input);
  }
  const std::vector<FeatureBlock> blocks = make_blocks(schema_, table);
  if (blocks.empty()) return;
  std::vector<RowIndex> place_in_x(table.rows, -1);
  for (std::size_t i = 0; i < rows.size(); ++i) place_in_x[rows[i]] = static_cast<RowIndex>(i);
  states_.resize(blocks.size());
  Workers(threads_, table.cells()).for_each(blocks.size(), [&](std::size_t task) {
    const FeatureBlock& block = blocks[task];
    std::vector<std::pair<Values, Values>> scalings(block.spans());
    for (std::size_t span = 0; span < scalings.size(); ++span) {
      scalings[span] = block.scalings([&](const Column& column) { return column.first_history_input() + span; });
    }
    const std::size_t first = block.features.front().first_input;
    const std::size_t end = block.features.back().first_input + block.features.back().column.history_inputs();
    walk(table, block, in_parts_ ? &states_[task] : nullptr, [&](RowIndex row, FeatureBlock::State& state) {
      if (place_in_x[row] < 0) return block.advance(row, state, kIgnore, kIgnore);
      float* out = x + place_in_x[row] * inputs;
      // The hardware does not foresee a stride of several cache lines, and the writes would wait for memory.
      constexpr std::size_t kRowsAhead = 12, kLineFloats = 16;
      for (std::size_t i = first; i < end + kLineFloats && place_in_x[row] + kRowsAhead + 1 < rows.size();
           i += kLineFloats) {
        __builtin_prefetch(out + kRowsAhead * inputs + std::min(i, end), 1);
      }
      const auto write = [&](const FeatureBlock::Feature& feature, std::size_t index, double value, double scaled) {
        if (!(std::abs(scaled) <= std::numeric_limits<float>::max()))
          refuse_value(table, feature.column.name, row, value);
        out[feature.first_input + index] = static_cast<float>(scaled);
      };
      const auto write_averages = [&](std::size_t span, const Values& averages) {
        const auto& [offsets, inverse_scales] = scalings[span];
        for (std::size_t i = 0; i < block.features.size(); ++i)
          write(block.features[i], span, averages[i], (averages[i] - offsets[i]) * inverse_scales[i]);
      };
      block.advance(
          row, state, write_averages, [&](const FeatureBlock::Feature& feature, std::size_t lag, double value) {
            const Scaling& scaling = feature.column.scaling[feature.column.first_history_input() + block.spans() + lag];
            write(feature, block.spans() + lag, value, (value - scaling.offset) / scaling.scale);
          });
    });
  });
}

}  // namespace mlptrain
