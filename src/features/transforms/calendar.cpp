// The time of day, the day of the week and the season of a row's time, by the clock of the model's zone. The parameters
// are 1 or 0 for each of those parts. The inputs are not scaled, and are all 0 for a row without a time.
#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <numbers>

#include "core/setting.hpp"
#include "features/transform.hpp"
#include "mlptrain/error.hpp"
#include "table/words.hpp"

namespace mlptrain {
namespace {

enum CalendarPart { kTimeOfDay, kWeekday, kSeason };

// The names of the inputs that these parts make.
std::vector<std::string> calendar_names(const std::vector<double>& parts) {
  std::vector<std::string> names;
  if (parts[kTimeOfDay] != 0) names = {"day_sin", "day_cos", "half_day_sin", "half_day_cos"};
  if (parts[kWeekday] != 0) names.insert(names.end(), {"mon", "tue", "wed", "thu", "fri", "sat", "sun"});
  if (parts[kSeason] != 0) names.insert(names.end(), {"year_sin", "year_cos"});
  return names;
}

struct CalendarKind final : TransformKind {
  // Takes only the parts that the training rows cover, since any other would mislead.
  void fit(Schema& schema, const Fitting& fitting) const override {
    if (!fitting.options.calendar) return;
    if (fitting.table.keys.wall_clock.empty()) {
      throw InputError(
          fmt::format("{} needs a column of timestamps; name it with {}", setting("calendar"), setting("time")));
    }
    Transform calendar = {this, kTimeSource, {0, 0, 0}, {}};
    double first = HUGE_VAL, last = -HUGE_VAL;
    for (const RowIndex row : fitting.train_rows) {
      const double time = fitting.table.keys.wall_clock[row];
      if (std::isnan(time)) continue;
      if (first <= last && std::fmod(time - first, kSecondsPerDay) != 0) calendar.parameters[kTimeOfDay] = 1;
      first = std::min(first, time);
      last = std::max(last, time);
    }
    calendar.parameters[kWeekday] = last - first >= 6 * kSecondsPerDay;
    calendar.parameters[kSeason] = last - first >= 330 * kSecondsPerDay;
    calendar.scaling.resize(calendar_names(calendar.parameters).size());
    if (calendar.scaling.empty())
      throw InputError(fmt::format("{}: the training rows span too little time", setting("calendar")));
    schema.add(std::move(calendar));
  }

  std::string describe(const Transform& transform) const override {
    std::vector<std::string> parts;
    for (std::size_t part = 0; const char* name : {"time of day", "day of the week", "season"}) {
      if (transform.parameters[part++] != 0) parts.emplace_back(name);
    }
    return listed(parts);
  }
  StoredForm stored_form() const override { return {"calendar", true, {"time_of_day", "weekday", "season"}}; }
  std::size_t count_inputs(const Schema& schema, const Transform& stored) const override {
    if (schema.keys.time.empty()) throw InputError("it has a calendar but no time column");
    return calendar_names(stored.parameters).size();
  }

  InputText input(const Schema& schema, const Transform& transform, std::size_t index) const override {
    const std::string own = calendar_names(transform.parameters)[index], name = schema.keys.time_name() + "_" + own;
    if (own.size() == 3) return {name, "1 on that day of the week, else 0"};
    const char* turns = own.starts_with("day") ? "d" : own.starts_with("half_day") ? "2 * d" : "d / 365.2425";
    return {name, fmt::format("{}(2 * pi * {}), where d is the days since 1970-01-01 00:00 by the {}",
                              own.substr(own.size() - 3), turns, schema.keys.clock_name())};
  }

  void encode(const Transform& transform, const Strip& strip) const override {
    const std::vector<double>& times = strip.table.keys.wall_clock;
    const std::vector<double>& parts = transform.parameters;
    for (const StripRow row : strip.rows) {
      const double days = times.empty() ? NAN : times[row.index] / kSecondsPerDay;
      float* out = row.inputs + strip.first_input;
      std::fill_n(out, transform.scaling.size(), 0);
      if (std::isnan(days)) continue;
      const auto add_phase = [&](double turns) {
        const double angle = 2 * std::numbers::pi * (turns - std::floor(turns));
        *out++ = static_cast<float>(std::sin(angle));
        *out++ = static_cast<float>(std::cos(angle));
      };
      if (parts[kTimeOfDay] != 0) {
        add_phase(days);
        add_phase(2 * days);
      }
      if (parts[kWeekday] != 0) {
        const std::chrono::sys_days date{std::chrono::days(std::lround(std::floor(days)))};
        for (unsigned day = 1; day <= 7; ++day) *out++ = day == std::chrono::weekday(date).iso_encoding() ? 1 : 0;
      }
      if (parts[kSeason] != 0) add_phase(days / 365.2425);
    }
  }

  std::string c_code() const override {
    return R"(const int is_season = parameters[2] > 0 && k >= inputs - 2, weekday = parameters[0] > 0 ? k - 4 : k;
const double days = in[source] / 86400, weeks = (floor(days) + 3.5 - weekday) / 7; /* 1970 began on a Thursday. */
const double turns = is_season ? days / 365.2425 : k < 2 ? days : 2 * days;
const double angle = 6.283185307179586 * (turns - floor(turns));
if (!is_season && weekday >= 0) y = weeks - floor(weeks) < 1.0 / 7 ? 1 : 0;
else if (isfinite(turns)) y = (is_season ? inputs - k : k) % 2 == 0 ? sin(angle) : cos(angle);)";
  }
};

}  // namespace

const TransformKind& kCalendar = CalendarKind();

bool knows_dates(const Transform& calendar) {
  return calendar.kind == &kCalendar && calendar.parameters[kWeekday] + calendar.parameters[kSeason] > 0;
}

}  // namespace mlptrain
