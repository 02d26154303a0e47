// A target's last measured values, each from the row at which it is known. The parameters are those of MeasuredPast.
#include <fmt/core.h>

#include <algorithm>

#include "features/target_past.hpp"
#include "mlptrain/error.hpp"
#include "table/words.hpp"

namespace mlptrain {
namespace {

// The median steps between two rows that have a value.
double usual_spacing(const Table& table, std::size_t column) {
  std::vector<std::int64_t> spacings;
  for (std::int64_t place = 0, last = -1; place < table.rows; ++place) {
    if (std::isnan(table.columns[column].cells[table.keys.row_at(place)])) continue;
    if (last >= 0) spacings.push_back(place - last);
    last = place;
  }
  if (spacings.empty()) return 1;
  std::ranges::nth_element(spacings, spacings.begin() + std::ssize(spacings) / 2);
  return static_cast<double>(spacings[spacings.size() / 2]);
}

// A group's state is these, and then a pair for each value, oldest first: its age and itself. The first kKnownValues
// of them are old enough to be known. An age has the unit of the delay, rows or seconds.
enum MeasuredPlace : std::size_t { kStepsWaited, kLastClock, kKnownValues, kFirstPair };
constexpr double kAgeRounding = 1e-6;

void require_pairs(std::vector<double>& state) {
  if (state.size() < kFirstPair || (state.size() - kFirstPair) % 2 != 0) state = {NAN, NAN, 0};
}

// The place that follows the pairs of at least this age.
std::size_t end_of_older(const std::vector<double>& state, double age) {
  std::size_t end = state.size();
  while (end > kFirstPair && state[end - 2] + kAgeRounding < age) end -= 2;
  return end;
}

void insert_pair(std::vector<double>& state, double age, double value) {
  constexpr std::size_t kMostPairs = 65'536;  // Only a clock that stands still leaves so many.
  if (state.size() < 2 * kMostPairs)
    state.insert(state.begin() + static_cast<std::ptrdiff_t>(end_of_older(state, age)), {age, value});
}

// It replaces any value that the row of this age had.
void set_earlier_value(std::vector<double>& state, double age, double value) {
  const std::size_t end = end_of_older(state, age), older = (end - kFirstPair) / 2;
  if (older > 0 && state[end - 2] < age + kAgeRounding) {
    state[end - 1] = value;
    return;
  }
  // A value from before the latest known one does not end the wait for a new one.
  if (static_cast<double>(older) < state[kKnownValues]) ++state[kKnownValues];
  insert_pair(state, age, value);
}

// The rows or seconds since the last row. Time is not rounded to steps here, since no value may come early.
double elapsed_for(const MeasuredPast& past, const Strip& strip, RowIndex row, double& last_clock) {
  if (past.seconds == 0) return 1;
  const std::vector<double>& clock = strip.table.keys.clock;
  if (clock.empty()) return strip.schema.keys.interval;
  const double step = time_between(last_clock, clock[row], strip.schema.keys.time_kind.value_or(TimeKind::kDate));
  if (!std::isnan(clock[row]) && !(step < 0)) last_clock = clock[row];
  return step > 0 ? step : 0;
}

struct MeasuredKind final : TransformKind {
  void fit(Schema& schema, const Fitting& fitting) const override {
    constexpr double kDenseValues = 8, kRareValues = 4, kLateSample = 1.5;
    std::vector<double> spacings;
    for (std::size_t t = 0; t < schema.targets.size() && fitting.options.target_delay > 0; ++t)
      spacings.push_back(usual_spacing(fitting.table, schema.features.size() + t));
    const double values = std::ranges::count(spacings, 1) == std::ssize(spacings) ? kDenseValues : kRareValues;
    for (std::size_t t = 0; t < spacings.size(); ++t) {
      schema.add({this,
                  schema.features.size() + t,
                  {static_cast<double>(fitting.options.target_delay), values, std::floor(kLateSample * spacings[t]),
                   fitting.options.target_delay_seconds},
                  std::vector(static_cast<std::size_t>(values), schema.targets[t].scaling.front())});
    }
  }

  std::string describe(const Transform& transform) const override {
    const MeasuredPast past(transform);
    return fmt::format(
        "its last {} measured values, each known {} after its row", past.values,
        past.seconds > 0 ? interval_text(past.seconds, TimeKind::kDate) : counted(std::lround(past.delay), "row"));
  }
  StoredForm stored_form() const override { return {.key = "measured", .reads_target = true}; }
  std::size_t count_inputs(const Schema& /*schema*/, const Transform& stored) const override {
    const std::vector<double>& all = stored.parameters;
    if (all.size() != 4 || !(all[3] >= 0) || !is_count(all[0], kMaxLag) || !is_count(all[1], kMaxLag) ||
        !is_count(all[2], INT32_MAX))
      throw InputError("measured is out of range");
    return MeasuredPast(stored).values;
  }
  std::size_t state_size(const Transform& transform) const override {
    const MeasuredPast past(transform);
    return kFirstPair + 2 * (past.values + static_cast<std::size_t>(past.delay));
  }

  InputText input(const Schema& schema, const Transform& transform, std::size_t index) const override {
    return {fmt::format("{}_measured{}", schema.name_of_source(transform), index + 1)};
  }

  void encode(const Transform& transform, const Strip& strip) const override {
    if (transform.source >= strip.table.columns.size()) return;  // Made-up rows may have no targets.
    const MeasuredPast past(transform);
    const Column& target = strip.schema.column(transform.source);
    const TableColumn& column = strip.table.columns[transform.source];
    const bool is_known_now = holds_known_values(column, target);
    const auto [low, high] = remembered_range(target);
    const double delay = past.seconds > 0 ? past.seconds : past.delay;
    for (const StripRow row : strip.rows) {
      std::vector<double>& state = strip.states[row.group];
      require_pairs(state);
      const double elapsed = elapsed_for(past, strip, row.index, state[kLastClock]);
      for (std::size_t i = kFirstPair; i < state.size(); i += 2) state[i] += elapsed;
      if (const double cell = column.cells[row.index]; cell >= low && cell <= high)
        is_known_now ? set_earlier_value(state, delay, cell) : insert_pair(state, 0, cell);
      const std::size_t due = (end_of_older(state, delay) - kFirstPair) / 2, known = std::min(due, past.values);
      state[kStepsWaited] = static_cast<double>(due) > state[kKnownValues] ? 0 : state[kStepsWaited] + row.steps;
      state[kKnownValues] = static_cast<double>(known);
      state.erase(state.begin() + kFirstPair,
                  state.begin() + static_cast<std::ptrdiff_t>(kFirstPair + 2 * (due - known)));
      for (std::size_t i = 0; i < past.values; ++i) {
        const double value = i < known ? state[kFirstPair + 2 * (known - i) - 1] : target.fill;
        strip.put(row, i, value, transform.scaling[i](value));
      }
      if (!strip.overdue.empty())
        strip.overdue[transform.source - strip.schema.features.size()][row.index] =
            known < past.values || state[kStepsWaited] >= past.wait;
    }
  }
};

}  // namespace

const TransformKind& kMeasured = MeasuredKind();

void add_measured_value(const Schema& schema, const Transform& transform, const SampleAge& age, double value,
                        std::vector<double>& state) {
  const auto [low, high] = remembered_range(schema.column(transform.source));
  if (!(value >= low && value <= high)) return;
  require_pairs(state);
  set_earlier_value(state, MeasuredPast(transform).seconds > 0 ? age.seconds : static_cast<double>(age.rows), value);
}

}  // namespace mlptrain
