#include "features/calendar.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <numbers>

#include "core/setting.hpp"
#include "mlptrain/error.hpp"

namespace mlptrain {

Calendar fit_calendar(const Table& table, std::span<const RowIndex> train_rows) {
  if (table.keys.wall_clock.empty()) {
    throw InputError(
        fmt::format("{} needs a column of timestamps; name it with {}", setting("calendar"), setting("time")));
  }
  Calendar calendar;
  double first = HUGE_VAL, last = -HUGE_VAL;
  for (const RowIndex row : train_rows) {
    const double time = table.keys.wall_clock[row];
    if (std::isnan(time)) continue;
    calendar.time_of_day |= first <= last && std::fmod(time - first, kSecondsPerDay) != 0;
    first = std::min(first, time);
    last = std::max(last, time);
  }
  calendar.weekday = last - first >= 6 * kSecondsPerDay;
  calendar.season = last - first >= 330 * kSecondsPerDay;
  if (calendar == Calendar())
    throw InputError(fmt::format("{}: the training rows span too little time", setting("calendar")));
  return calendar;
}

void encode_calendar(const Calendar& calendar, double time, float* out) {
  constexpr double kDaysPerYear = 365.2425;
  const double days = time / kSecondsPerDay;
  const auto add_phase = [&](double turns) {
    const double angle = 2 * std::numbers::pi * (turns - std::floor(turns));
    *out++ = std::isnan(time) ? 0 : static_cast<float>(std::sin(angle));
    *out++ = std::isnan(time) ? 0 : static_cast<float>(std::cos(angle));
  };
  if (calendar.time_of_day) {
    add_phase(days);
    add_phase(2 * days);
  }
  if (calendar.weekday) {
    using namespace std::chrono;
    const unsigned today =
        std::isnan(time) ? 0 : weekday(sys_days(std::chrono::days(std::lround(std::floor(days))))).iso_encoding();
    for (unsigned day = 1; day <= 7; ++day) *out++ = day == today ? 1 : 0;
  }
  if (calendar.season) add_phase(days / kDaysPerYear);
}

}  // namespace mlptrain
