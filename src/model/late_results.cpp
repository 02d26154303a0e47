#include "model/late_results.hpp"

#include <algorithm>
#include <cmath>

#include "features/log_tracker.hpp"
#include "table/column_type.hpp"

namespace mlptrain {
namespace {

// It is negative where `time` is the later one. Times of day are taken to lie within half a day of each other.
double age_at(double now, double time, TimeKind kind) {
  return kind == TimeKind::kTimeOfDay ? std::remainder(now - time, kSecondsPerDay) : now - time;
}

// The time that passed over these rows. As in the history, a row that is out of order adds none.
double time_passed(std::span<const double> times, TimeKind kind) {
  double passed = 0, last = times.front();
  for (const double time : times) {
    const double step = time_between(last, time, kind);
    if (!std::isnan(time) && !(step < 0)) last = time;
    if (step > 0) passed += step;
  }
  return passed;
}

}  // namespace

bool is_late_result(const Schema& schema, const Table& row, double last_time, const std::vector<double>& times,
                    TimeKind kind) {
  for (std::size_t i = 0; i < schema.features.size(); ++i) {
    const std::string& name = schema.features[i].name;
    const bool is_key = name == schema.keys.group || std::ranges::count(schema.keys.time, name) > 0;
    if (!is_key && !is_missing_level(row.columns[i], row.columns[i].cells[0], schema.exact_levels)) return false;
  }
  const double sample = row.keys.clock.front(), age = age_at(last_time, sample, kind);
  if (age >= 0) return true;
  // A sample may seem to be ahead of the last row: if that row was out of order, if an hour has been repeated, or if
  // it was taken over half a day ago and the clock has no date.
  const bool has_value = std::ranges::any_of(std::span(row.columns).subspan(schema.features.size()),
                                             [](const TableColumn& each) { return !std::isnan(each.cells[0]); });
  const bool may_be_next = kind == TimeKind::kTimeOfDay && -age <= LogRules::kHold * schema.keys.interval;
  return has_value && !may_be_next &&
         std::ranges::any_of(times, [&](double time) { return age_at(time, sample, kind) >= 0; });
}

void remember_time(std::vector<double>& times, double time, TimeKind kind, const Span& delay) {
  constexpr std::size_t kMostRows = 1 << 20;  // Only a clock that stands still leaves so many.
  times.push_back(time);
  const std::size_t dropped = times.size() / 4;  // Dropping many at once keeps the cost of a row even.
  if (times.size() - dropped < std::max(kLeastOpenRows, kOpenDelays * delay.rows + 1)) return;
  const double age = age_at(time, times[dropped], kind);
  if (age >= 0 && age < kOpenDelays * delay.seconds && times.size() < kMostRows) return;
  times.erase(times.begin(), times.begin() + static_cast<std::ptrdiff_t>(dropped));
}

SampleAge age_of_sample(const std::vector<double>& times, double sample, TimeKind kind, double usual_step) {
  std::size_t row = 0;
  double nearest = HUGE_VAL, reach = 0, later = NAN;
  for (std::size_t i = times.size(); i-- > 0;) {
    if (std::isnan(times[i])) continue;
    if (!std::isnan(later)) reach += age_at(later, times[i], kind);
    if (kind == TimeKind::kTimeOfDay && reach >= kSecondsPerDay) break;
    later = times[i];
    const double distance = age_at(sample, times[i], kind);
    if (distance >= 0 && distance < nearest) std::tie(row, nearest) = std::pair(i, distance);
  }
  if (std::isinf(nearest)) throw InputError("its sample is older than the rows that are remembered");
  if (usual_step > 0 && nearest > LogRules::kHold * usual_step)
    throw InputError("its sample was taken during a gap in the rows");
  return {times.size() - 1 - row, time_passed(std::span(times).subspan(row), kind)};
}

}  // namespace mlptrain
