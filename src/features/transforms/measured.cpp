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

// A group's state is these, the known values from the latest back, and then a pair for each value that is still to
// come: how long until it is known, and itself.
enum MeasuredPlace : std::size_t { kStepsWaited, kLastClock, kFirstValue };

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
    return kFirstValue + past.values + 2 * static_cast<std::size_t>(past.delay);
  }

  InputText input(const Schema& schema, const Transform& transform, std::size_t index) const override {
    return {fmt::format("{}_measured{}", schema.name_of_source(transform), index + 1)};
  }

  void encode(const Transform& transform, const Strip& strip) const override {
    constexpr double kRounding = 1e-6;
    constexpr std::size_t kMostWaiting = 65'536;                 // Only a clock that stands still leaves so many.
    if (transform.source >= strip.table.columns.size()) return;  // Made-up rows may have no targets.
    const MeasuredPast past(transform);
    const Column& target = strip.schema.column(transform.source);
    const TableColumn& column = strip.table.columns[transform.source];
    const bool is_known_now = holds_known_values(column, target);
    const auto [low, high] = remembered_range(target);
    const std::size_t first_waiting = kFirstValue + past.values;
    for (const StripRow row : strip.rows) {
      std::vector<double>& state = strip.states[row.group];
      if (state.size() < first_waiting || (state.size() - first_waiting) % 2 != 0) state.assign(first_waiting, NAN);
      const auto learn = [&](double value) {
        std::shift_right(state.begin() + kFirstValue, state.begin() + static_cast<std::ptrdiff_t>(first_waiting), 1);
        state[kStepsWaited] = 0;
        state[kFirstValue] = value;
      };
      state[kStepsWaited] += row.steps;
      const double elapsed = elapsed_for(past, strip, row.index, state[kLastClock]);
      std::size_t kept = first_waiting;
      for (std::size_t i = first_waiting; i < state.size(); i += 2) {
        const double left = state[i] - elapsed, value = state[i + 1];
        if (left > kRounding) {
          state[kept++] = left;
          state[kept++] = value;
        } else {
          learn(value);
        }
      }
      state.resize(kept);
      if (const double cell = column.cells[row.index];
          cell >= low && cell <= high && kept < first_waiting + 2 * kMostWaiting) {
        is_known_now ? learn(cell)
                     : (void)state.insert(state.end(), {past.seconds > 0 ? past.seconds : past.delay, cell});
      }
      for (std::size_t i = 0; i < past.values; ++i) {
        const double value = std::isnan(state[kFirstValue + i]) ? target.fill : state[kFirstValue + i];
        strip.put(row, i, value, transform.scaling[i](value));
      }
      if (!strip.overdue.empty())
        strip.overdue[transform.source - strip.schema.features.size()][row.index] =
            std::isnan(state[first_waiting - 1]) || state[kStepsWaited] >= past.wait;
    }
  }
};

}  // namespace

const TransformKind& kMeasured = MeasuredKind();

}  // namespace mlptrain
