#include "table/time_reader.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <cmath>

#include "core/setting.hpp"
#include "mlptrain/error.hpp"
#include "table/words.hpp"

namespace mlptrain {
namespace {

constexpr double kSecondsPerYear = 365.25 * kSecondsPerDay;

Times decoded_times(const TimeCells& cells) {
  Times times;
  times.format.kind = TimeKind::kDate;
  for (const auto& [instant, utc_offset] : cells.typed) {
    times.instants.push_back(std::isfinite(instant) && !std::isinf(utc_offset) ? instant : NAN);
    times.offsets.push_back(utc_offset);
  }
  if (std::ranges::all_of(times.offsets, [](double offset) { return std::isnan(offset); })) times.offsets = {};
  times.format.has_offsets = !times.offsets.empty();
  return times;
}

}  // namespace

std::string KeyColumns::time_name() const { return fmt::format("{}", fmt::join(time, " ")); }

bool is_erratic(const std::vector<double>& times) {
  constexpr std::size_t kLeastSteps = 8;
  std::size_t forwards = 0, backwards = 0;
  for (std::size_t row = 1; row < times.size(); ++row) {
    forwards += times[row] > times[row - 1] ? 1 : 0;
    backwards += times[row] < times[row - 1] ? 1 : 0;
  }
  return forwards + backwards >= kLeastSteps && 3 * std::min(forwards, backwards) > forwards + backwards;
}

bool is_repeated_hour(double before, double after) {
  using namespace std::chrono;
  constexpr double kLeastStep = 1200;
  const double hour = std::floor(after / 3600), day = std::floor(hour / 24), hour_of_day = hour - 24 * day;
  if (!(before - after >= kLeastStep) || std::floor(before / 3600) != hour || std::abs(day) > 1e6) return false;
  const auto month = static_cast<unsigned>(year_month_day(sys_days(days(std::lround(day)))).month());
  return (hour_of_day <= 3 || hour_of_day == 23) && ((month >= 2 && month <= 4) || (month >= 9 && month <= 11));
}

bool is_near_epoch(double time) {
  constexpr double k1980 = 315'532'800, k2000 = 946'684'800, kWhile = 60 * kSecondsPerDay;
  return std::abs(time) < kSecondsPerYear || (time >= k1980 && time < k1980 + kWhile) ||
         (time >= k2000 && time < k2000 + kWhile);
}

double time_between(double before, double after, TimeKind kind, bool has_offsets) {
  const double step = after - before;
  if (kind == TimeKind::kTimeOfDay) return step < -kSecondsPerDay / 2 ? step + kSecondsPerDay : step;
  if (kind != TimeKind::kDate) return step;
  if (std::abs(step) > kSecondsPerYear && is_near_epoch(std::min(before, after))) return NAN;
  return step < 0 && !has_offsets && is_repeated_hour(before, after) ? step + 3600 : step;
}

TimeReader::TimeReader(KeyColumns columns, TimeUse use, int threads)
    : columns_(std::move(columns)), use_(use), threads_(threads) {
  if (!columns_.zone.empty() && columns_.zone != kAsWritten) zone_.emplace(columns_.zone);
}

Times TimeReader::parse(const Table& table, const std::optional<TimeFormat>& known) const {
  const TimeCells& cells = table.time_cells;
  if (cells.text.empty()) return decoded_times(cells);
  const char mark = table.text_format.decimal_mark;
  Times times = parse_times(cells.text, known, columns_.date_order, mark, threads_);
  // Numbers are a spreadsheet's days only where dates are called for, since a counter may have the same values.
  const auto may_be_serial = [](double value) { return !(value < kSerialOf1970 || value > kSerialOf2100); };
  if (times.format.kind == TimeKind::kNumber && (use_ >= TimeUse::kCalendar || columns_.time_kind == TimeKind::kDate) &&
      std::ranges::all_of(times.instants, may_be_serial)) {
    return parse_times(cells.text, TimeFormat{.kind = TimeKind::kDate, .is_numeric = true, .is_serial = true},
                       DateOrder::kUnknown, mark, threads_);
  }
  // A counter of milliseconds becomes no date by growing as large as Unix time.
  const bool is_counter = columns_.time_kind == TimeKind::kNumber && times.format.is_numeric;
  if (!is_counter || times.format.kind == TimeKind::kNumber) return times;
  return parse_times(cells.text, TimeFormat{.is_numeric = true}, DateOrder::kUnknown, mark, threads_);
}

void TimeReader::check_format(const TimeFormat& format) const {
  if (use_ == TimeUse::kLabels) return;
  const std::string name = quote(columns_.time_name());
  const bool is_number = format.kind == TimeKind::kNumber;
  if ((use_ >= TimeUse::kCalendar && is_number) || (use_ == TimeUse::kDates && format.kind != TimeKind::kDate)) {
    throw InputError(fmt::format("{} needs dates{}, and column {} holds {}", setting("calendar"),
                                 use_ == TimeUse::kDates ? "" : " or times of day", name,
                                 is_number ? "plain numbers" : "only times of day"));
  }
  if (columns_.time_kind && (columns_.time_kind == TimeKind::kNumber) != is_number) {
    throw InputError(fmt::format(
        "column {} held {} in training, so its steps cannot be compared with those; to count rows instead, give {}",
        name, is_number ? "times" : "plain numbers", setting("time", "none")));
  }
  const bool matters =
      format.tie == DateTie::kOtherSteps || (format.tie == DateTie::kSameSteps && use_ == TimeUse::kDates);
  if (!matters || (columns_.earlier_rules && !columns_.time_kind && use_ < TimeUse::kDates)) return;
  throw InputError(fmt::format("the dates in column {} can be read in more than one order; give {}, mdy or ymd", name,
                               setting("date_order", "dmy")));
}

void TimeReader::set_clocks(Times times, Table& table) {
  const std::vector<double>& offsets = times.offsets;
  if (use_ >= TimeUse::kCalendar && !offsets.empty() && columns_.zone.empty()) {
    const std::optional<std::string> found =
        columns_.time_kind ? std::nullopt : fitting_zone(times.instants, offsets, table.time_cells.zone);
    if (!found) {
      throw InputError(
          fmt::format("the times in column {} have offsets, {}, so the calendar's clock is not known. Name it, as in "
                      "{}; or give {}",
                      quote(columns_.time_name()),
                      columns_.time_kind ? "but those in training had none" : "which fit no one time zone",
                      setting("zone", "Europe/Berlin"), setting("zone", kAsWritten)));
    }
    zone_.emplace(columns_.zone = *found);
  }
  if (use_ >= TimeUse::kCalendar) table.keys.wall_clock = times.instants;
  for (std::size_t row = 0; row < offsets.size(); ++row) {
    double& instant = times.instants[row];
    if (std::isnan(offsets[row])) {  // A time without an offset, among others that have one, is by the zone's clock.
      if (zone_) instant -= zone_->offset_at(instant - zone_->offset_at(instant));
    } else if (use_ >= TimeUse::kCalendar) {
      const double offset = zone_ ? zone_->offset_at(instant) : offsets[row];
      was_converted_ |= offset != offsets[row] && !std::isnan(instant);
      table.keys.wall_clock[row] += offset;
    }
  }
  table.keys.clock = std::move(times.instants);
}

void TimeReader::read(Table& table) {
  if (table.time_cells.empty() || has_failed_) return;
  Times times = parse(table, format_is_open_ ? std::nullopt : format_);
  const std::int64_t missing = std::ranges::count_if(times.instants, [](double time) { return std::isnan(time); });
  if (times.unreadable > 0 && unreadable_.empty()) {
    unreadable_ = fmt::format("{} in data row {} of {}", quote(table.time_cells[times.first_unreadable]),
                              table.first_row + times.first_unreadable + 1, table.name);
  }
  // Later parts have the first one's format, so that many faults in them show that it was mistaken.
  const bool mistaken =
      format_ ? times.unreadable > 100 && 10 * times.unreadable > table.rows : times.unreadable > table.rows - missing;
  const bool is_new_guess = columns_.time_was_found && !columns_.time_kind && !format_;
  const bool has_many_faults = !columns_.earlier_rules && are_many_faults(times.unreadable, table.rows);
  if ((mistaken || has_many_faults) &&
      use_ >= (columns_.earlier_rules && is_new_guess ? TimeUse::kCalendar : TimeUse::kOrder)) {
    throw InputError(fmt::format("column {} cannot be read as a time: {}. ISO 8601 and plain numbers always can; {}",
                                 quote(columns_.time_name()), unreadable_,
                                 format_ && format_->order != DateOrder::kUnknown
                                     ? "see also " + setting("date_order")
                                     : setting("time", "none") + " takes the rows in the file's order"));
  }
  has_failed_ = !format_ && (mistaken || (is_new_guess && use_ < TimeUse::kCalendar && !columns_.earlier_rules &&
                                          times.format.kind != TimeKind::kDate && table.keys.groups.empty() &&
                                          is_erratic(times.instants)));
  if (has_failed_) return;
  if ((!format_ || format_is_open_) && missing < table.rows) {
    check_format(times.format);
    format_ = times.format;
    format_is_open_ = table.time_cells.text.empty() || format_->tie != DateTie::kNone;
  }
  without_time_ += missing;
  set_clocks(std::move(times), table);
}

void TimeReader::read_live(Table& row) {
  if (row.time_cells.empty()) return;
  Times times = parse(row, std::nullopt);
  // One row in another order of day and month may be damaged, so it takes several to change the order.
  constexpr int kRowsToChangeOrder = 3;
  rows_in_other_order_ = times.unreadable > 0 ? std::min(rows_in_other_order_ + 1, kRowsToChangeOrder) : 0;
  if (rows_in_other_order_ == kRowsToChangeOrder)
    times = parse_times(row.time_cells.text, std::nullopt, DateOrder::kUnknown, row.text_format.decimal_mark, 1);
  if (times.unreadable > 0 && use_ != TimeUse::kLabels)
    throw InputError(fmt::format("{} in column {} is no time", quote(row.time_cells[0]), quote(columns_.time_name())));
  if (!std::isnan(times.instants.front())) {
    if (times.format.tie != DateTie::kNone) times.format.tie = DateTie::kOtherSteps;  // A later date would show it.
    check_format(times.format);
    // The stream's first row may have been cut.
    if (times.format.order != DateOrder::kUnknown && row.first_row > 0) columns_.date_order = times.format.order;
    format_ = times.format;
  }
  set_clocks(std::move(times), row);
}

void TimeReader::add_notes(DataNotes& notes) const {
  if (use_ == TimeUse::kLabels) return;
  const std::string name = quote(columns_.time_name());
  if (without_time_ > 0) {
    notes.warnings.push_back(fmt::format("Column {} gives no time for {}{}. Each stays beside the row above it.", name,
                                         counted(without_time_, "row"),
                                         unreadable_.empty() ? "" : ", such as " + unreadable_));
  }
  if (was_converted_)
    notes.facts.push_back(fmt::format("The calendar takes the times of {} in the zone {}.", name, columns_.zone));
}

}  // namespace mlptrain
