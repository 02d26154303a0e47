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

}  // namespace

bool is_late_result(const Schema& schema, const Table& row, double last_time, TimeKind kind) {
  for (std::size_t i = 0; i < schema.features.size(); ++i) {
    const std::string& name = schema.features[i].name;
    const bool is_key = name == schema.keys.group || std::ranges::count(schema.keys.time, name) > 0;
    if (!is_key && !is_missing_level(row.columns[i], row.columns[i].cells[0], schema.exact_levels)) return false;
  }
  const bool has_value = std::ranges::any_of(std::span(row.columns).subspan(schema.features.size()),
                                             [](const TableColumn& each) { return !std::isnan(each.cells[0]); });
  const double age = age_at(last_time, row.keys.clock.front(), kind);
  return age > 0 || (age == 0 && has_value);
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
  const auto row =
      std::find_if(times.rbegin(), times.rend(), [&](double time) { return age_at(sample, time, kind) >= 0; });
  if (row == times.rend()) throw InputError("its sample is older than the rows that are remembered");
  if (usual_step > 0 && age_at(sample, *row, kind) > LogRules::kHold * usual_step)
    throw InputError("its sample was taken during a gap in the rows");
  const double latest = *std::find_if(times.rbegin(), times.rend(), [](double time) { return !std::isnan(time); });
  return {static_cast<std::size_t>(row - times.rbegin()), age_at(latest, *row, kind)};
}

}  // namespace mlptrain
