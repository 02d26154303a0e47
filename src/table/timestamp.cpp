#include "table/timestamp.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <clocale>
#include <cmath>
#include <cstring>
#include <ctime>
#include <span>

#include "mlptrain/error.hpp"
#include "table/cell.hpp"
#include "table/number.hpp"
#include "table/words.hpp"
#include "table/workers.hpp"

namespace mlptrain {
namespace {

// Formats for strptime, where a space matches any number of spaces. No text fits two of them with different meanings.
constexpr std::array kUnambiguousDates = {"%Y-%m-%d",
                                          "%Y/%m/%d",
                                          "%Y.%m.%d",
                                          "%Y%m%d",
                                          "%d-%b-%Y",
                                          "%d-%b-%y",
                                          "%d/%b/%Y",
                                          "%d %b %Y",
                                          "%d. %b %Y",
                                          "%b %d, %Y",
                                          "%b %d %Y",
                                          "%Y-%b-%d",
                                          "%a, %d %b %Y",
                                          "%a %d %b %Y",
                                          "%a, %b %d, %Y",
                                          "%Y-%m",
                                          "%b %Y",
                                          "%Y\u5e74%m\u6708%d\u65e5",
                                          "%a %b %d %H:%M:%S %Y"};
constexpr std::array kDayFirstDates = {"%d/%m/%Y", "%d.%m.%Y", "%d-%m-%Y", "%d/%m/%y", "%d.%m.%y", "%d-%m-%y"};
constexpr std::array kMonthFirstDates = {"%m/%d/%Y", "%m.%d.%Y", "%m-%d-%Y", "%m/%d/%y", "%m.%d.%y", "%m-%d-%y"};
constexpr std::array kYearFirstDates = {"%y/%m/%d", "%y.%m.%d", "%y-%m-%d"};
constexpr std::array kTimesOfDay = {"%H:%M:%S", "%H:%M", "%H.%M.%S", "%H-%M-%S", "%H%M%S", "%H%M", "%H"};
constexpr std::size_t kSeparatedTimes = 4;  // So many of those formats have separators.

const char* read_fields(const char* text, const char* format, std::tm& fields) {
  static const locale_t kPlain = newlocale(LC_ALL_MASK, "C", nullptr);
  return strptime_l(text, format, &fields, kPlain);
}

struct Stamp {
  double wall_clock = 0, offset = NAN;
  bool has_date = false, needs_order = false;
};

// Adds a time of day, such as " 14:05:09.25 +01:00" or "T2:05 PM". Returns false unless that is all of `text`.
bool add_time_of_day(const char* text, Stamp& stamp) {
  if (stamp.has_date && std::strspn(text, "T_,:-") > 0) ++text;
  text += std::strspn(text, " ");
  if (*text == '\0') return stamp.has_date;
  if (const std::string_view midnight = text; midnight == "24:00" || midnight == "24:00:00") {
    stamp.wall_clock += kSecondsPerDay;
    return true;
  }
  // A stopwatch goes on beyond 24 hours.
  if (const std::size_t digits = std::strspn(text, "0123456789");
      !stamp.has_date && digits > 0 && digits < 7 && text[digits] == ':') {
    const std::int64_t hours = std::strtol(text, nullptr, 10);
    stamp.wall_clock += static_cast<double>(hours - hours % 24) * 3600;
    if (hours >= 24) return add_time_of_day(fmt::format("{}{}", hours % 24, text + digits).c_str(), stamp);
  }
  std::tm fields{};
  const char* rest = nullptr;
  for (std::size_t i = 0; rest == nullptr && i < (stamp.has_date ? kTimesOfDay.size() : 3); ++i) {
    // Without separators, strptime would take one digit for a field that has two.
    const std::size_t digits = std::strspn(text, "0123456789");
    if (i >= kSeparatedTimes && digits + digits % 2 != std::strlen(kTimesOfDay[i])) continue;
    fields = {};
    rest = read_fields(text, kTimesOfDay[i], fields);
    if (i >= kSeparatedTimes && rest != text + digits) rest = nullptr;
  }
  if (rest == nullptr) return false;
  double fraction = 0;
  if ((*rest == '.' || *rest == ',' || *rest == ':') && is_digit(rest[1])) {
    for (double place = 0.1; is_digit(*++rest); place /= 10) fraction += place * (*rest - '0');
  }
  if (const char* after = is_letter(rest[*rest == ' ' ? 1 : 0]) ? read_fields(rest, " %p", fields) : nullptr) {
    fields.tm_hour = fields.tm_hour % 12 + ((after[-2] | 0x20) == 'p' ? 12 : 0);
    rest = after;
  }
  stamp.wall_clock += 3600 * fields.tm_hour + 60 * fields.tm_min + fields.tm_sec + fraction;
  rest += std::strspn(rest, " ");
  // Apart from UTC's, the names of zones are not unique. So they are skipped, and only an offset counts.
  const char* name = rest;
  while (is_letter(*rest) && rest - name < 5) ++rest;
  if (is_listed("|Z|UTC|GMT|", std::string_view(name, rest))) stamp.offset = 0;
  if (*rest != '+' && *rest != '-') return *rest == '\0';
  rest = read_fields(rest, "%z", fields);
  stamp.offset = static_cast<double>(fields.tm_gmtoff);
  return rest != nullptr && (*rest == '\0' || *rest == ' ' || *rest == '[');
}

class StampReader {
 public:
  explicit StampReader(DateOrder order) : dates_(kUnambiguousDates.begin(), kUnambiguousDates.end()) {
    if (order == DateOrder::kYearFirst) {
      std::ranges::copy(kYearFirstDates, std::back_inserter(dates_));
    } else {
      std::ranges::copy(order == DateOrder::kMonthFirst ? kMonthFirstDates : kDayFirstDates,
                        std::back_inserter(dates_));
    }
  }

  std::optional<Stamp> read(std::string_view cell) {
    while (cell.size() > 2 && cell.front() == cell.back() && (cell.front() == '"' || cell.front() == '\''))
      cell = cell.substr(1, cell.size() - 2);
    text_ = cell;
    for (const std::string_view space : {"\u00a0", "\u2009", "\u202f"}) {
      for (std::size_t at = 0; !is_ascii(text_) && (at = text_.find(space)) != std::string::npos;)
        text_.replace(at, space.size(), " ");
    }
    // Most cells have the format of the one before, so that format is tried first.
    for (std::size_t tried = 0; tried <= dates_.size(); ++tried, last_ = (last_ + 1) % (dates_.size() + 1)) {
      if (const std::optional<Stamp> stamp = read_as(last_)) return stamp;
    }
    return std::nullopt;
  }

 private:
  // `format` is an index into dates_, or dates_.size() for a time of day without a date.
  [[nodiscard]] std::optional<Stamp> read_as(std::size_t format) const {
    using namespace std::chrono;
    Stamp stamp = {.has_date = format < dates_.size(), .needs_order = format >= kUnambiguousDates.size()};
    const char* rest = text_.c_str();
    if (stamp.has_date) {
      std::tm fields{};
      fields.tm_mday = 1;
      rest = read_fields(rest, dates_[format], fields);
      // strptime accepts any year, and any day up to 31, so the date is checked here.
      const year_month_day date = year(1900 + fields.tm_year) / (fields.tm_mon + 1) / fields.tm_mday;
      if (rest == nullptr || !date.ok() || date.year() < year(1900) || date.year() > year(2199)) return std::nullopt;
      const std::string_view pattern = dates_[format];
      const bool compact = pattern == "%Y%m%d";
      if (compact ? rest != text_.c_str() + 8 || std::strspn(text_.c_str(), "0123456789") < 8 : is_digit(*rest))
        return std::nullopt;
      if (pattern.find("%d") == pattern.npos && *rest != '\0') return std::nullopt;
      stamp.wall_clock = kSecondsPerDay * sys_days(date).time_since_epoch().count() + 3600 * fields.tm_hour +
                         60 * fields.tm_min + fields.tm_sec;
    }
    return add_time_of_day(rest, stamp) ? std::optional(stamp) : std::nullopt;
  }

  std::vector<const char*> dates_;
  std::size_t last_ = 0;
  std::string text_;
};

std::optional<double> number_in(std::string_view cell, char decimal_mark) {
  const std::optional<double> value = parse_number(cell, decimal_mark == ',' ? ',' : '.');
  return value ? value : parse_number(cell, decimal_mark == ',' ? '.' : ',');
}

Times read_cells(const TextCells& cells, const TimeFormat& format, char decimal_mark, int threads) {
  constexpr std::size_t kRowsPerTask = 1 << 14;
  Times times = {std::vector<double>(cells.size(), NAN), std::vector<double>(cells.size(), NAN), 0, 0, format};
  struct Findings {
    std::vector<std::size_t> unreadable;
    bool needs_order = false, has_offsets = false;
  };
  std::vector<Findings> findings(cells.size() / kRowsPerTask + 1);
  Workers(threads, 4 * static_cast<std::int64_t>(cells.size())).for_each(findings.size(), [&](std::size_t task) {
    const CellClassifier classifier({});
    StampReader reader(format.order);
    Findings found;
    for (std::size_t row = task * kRowsPerTask; row < std::min(cells.size(), (task + 1) * kRowsPerTask); ++row) {
      std::optional<Stamp> stamp;
      if (!format.is_numeric) {
        stamp = reader.read(cells[row]);
      } else if (const std::optional<double> value = number_in(cells[row], decimal_mark);
                 value && std::isfinite(*value)) {
        const bool has_date = format.kind == TimeKind::kDate;
        stamp = format.is_serial ? Stamp{std::round((*value - kSerialOf1970) * kSecondsPerDay * 1e3) / 1e3, NAN, true}
                                 : Stamp{*value / format.units_per_second, has_date ? 0 : NAN, has_date};
      }
      if (stamp && stamp->has_date == (format.kind == TimeKind::kDate)) {
        times.offsets[row] = stamp->offset;
        times.instants[row] = stamp->wall_clock - (std::isnan(stamp->offset) ? 0 : stamp->offset);
        found.needs_order |= stamp->needs_order && stamp->has_date;
        found.has_offsets |= !std::isnan(stamp->offset);
      } else if (classifier.classify(cells[row]) != CellKind::kMissing) {
        found.unreadable.push_back(row);
      }
    }
    findings[task] = std::move(found);
  });
  for (const Findings& found : findings) {
    if (times.unreadable == 0 && !found.unreadable.empty()) times.first_unreadable = found.unreadable.front();
    times.unreadable += std::ssize(found.unreadable);
  }
  times.format.has_offsets = std::ranges::any_of(findings, &Findings::has_offsets);
  if (!times.format.has_offsets) times.offsets = {};
  if (std::ranges::none_of(findings, &Findings::needs_order)) times.format.order = DateOrder::kUnknown;
  return times;
}

// Finds the format from an even sample of the cells, but leaves the order of day and month open.
TimeFormat find_format(const TextCells& cells, char decimal_mark) {
  constexpr std::size_t kSampleCells = 200;
  StampReader day_first(DateOrder::kDayFirst), month_first(DateOrder::kMonthFirst), year_first(DateOrder::kYearFirst);
  std::vector<double> numbers;
  std::size_t dates = 0, times_of_day = 0, dates_in_digits = 0;
  for (std::size_t row = 0; row < cells.size(); row += cells.size() / kSampleCells + 1) {
    std::optional<Stamp> stamp = day_first.read(cells[row]);
    if (!stamp) stamp = month_first.read(cells[row]);
    if (!stamp) stamp = year_first.read(cells[row]);
    if (const std::optional<double> value = number_in(cells[row], decimal_mark)) {
      numbers.push_back(*value);
      dates_in_digits += stamp && stamp->has_date && cells[row].size() % 2 == 0 ? 1 : 0;
    } else if (stamp) {
      ++(stamp->has_date ? dates : times_of_day);
    }
  }
  if (numbers.size() <= dates + times_of_day) return {dates >= times_of_day ? TimeKind::kDate : TimeKind::kTimeOfDay};
  if (dates_in_digits == numbers.size()) return {TimeKind::kDate};
  // A clock that has lost its date does not change what the others are.
  std::ranges::sort(numbers);
  const double low = numbers[numbers.size() / 4], high = numbers.back();
  for (const double units : {1.0, 1e3, 1e6, 1e9}) {  // Unix time, from 1998 to 2096.
    if (low > 9e8 * units && high < 4e9 * units)
      return {.kind = TimeKind::kDate, .is_numeric = true, .units_per_second = units};
  }
  return {.is_numeric = true};
}

// One way to read the dates. Mistaking the day for the month or the year makes the steps uneven, or far longer.
struct Reading {
  explicit Reading(Times read) : times(std::move(read)) {
    double last = NAN;
    for (const double time : times.instants) {
      if (std::isnan(time)) continue;
      if (!std::isnan(last)) steps.push_back(time - last);
      last = time;
    }
    std::vector<double> lengths;
    for (const double step : steps) {
      if (step != 0) distance += lengths.emplace_back(std::abs(step));
    }
    if (lengths.empty()) return;
    const auto middle = lengths.begin() + std::ssize(lengths) / 2;
    std::ranges::nth_element(lengths, middle);
    const auto is_usual = [usual = *middle](double step) { return std::abs(step - usual) <= usual / 4; };
    is_even = lengths.size() > 2 && std::ranges::all_of(lengths, is_usual);
  }

  [[nodiscard]] bool beats(const Reading& other) const {
    return is_even != other.is_even ? is_even : 2 * distance < other.distance;
  }

  Times times;
  std::vector<double> steps;
  double distance = 0;  // The sum of the steps, forwards and back.
  bool is_even = false;
};

}  // namespace

DateOrder date_order_named(std::string_view name) {
  const auto* found = std::ranges::find(kDateOrderNames, name);
  if (found == kDateOrderNames.end()) throw InputError(fmt::format("{} is no order of day and month", quote(name)));
  return static_cast<DateOrder>(found - kDateOrderNames.begin());
}

Times parse_times(const TextCells& cells, const std::optional<TimeFormat>& known, DateOrder hint, char decimal_mark,
                  int threads) {
  if (known) return read_cells(cells, *known, decimal_mark, threads);
  TimeFormat format = find_format(cells, decimal_mark);
  std::vector<DateOrder> orders = {DateOrder::kDayFirst, DateOrder::kMonthFirst, DateOrder::kYearFirst};
  std::ranges::stable_partition(orders, [&](DateOrder order) { return order == hint; });
  std::vector<Reading> best;      // Those that can read most cells.
  std::optional<Reading> hinted;  // That of the hint, if a few damaged cells may explain its faults.
  for (const DateOrder order : orders) {
    format.order = order;
    Times times = read_cells(cells, format, decimal_mark, threads);
    const bool is_settled = order == hint || times.format.order == DateOrder::kUnknown;
    if (format.is_numeric || (is_settled && times.unreadable == 0)) return times;
    const bool are_most_read = cells.size() == 1 || 2 * times.unreadable < std::ssize(cells);
    if (order == hint && are_most_read && !are_many_faults(times.unreadable, std::ssize(cells))) hinted.emplace(times);
    if (!best.empty() && times.unreadable < best.front().times.unreadable) best.clear();
    if (best.empty() || times.unreadable == best.front().times.unreadable) best.emplace_back(std::move(times));
  }
  if (const DateOrder first = best.front().times.format.order; first == hint || first == DateOrder::kUnknown)
    return std::move(best.front().times);
  // Dates with dots never put the month first, unless nothing else can read them.
  const bool has_dots = std::ranges::count(cells[0].substr(0, 6), '.') == 2;
  if (has_dots && best.size() > 1)
    std::erase_if(best, [](const Reading& each) { return each.times.format.order == DateOrder::kMonthFirst; });
  Reading* chosen = &best.front();
  for (Reading& other : best) chosen = other.beats(*chosen) ? &other : chosen;
  if (hinted && !chosen->beats(*hinted)) return std::move(hinted->times);
  for (const Reading& other : best) {
    if (&other == chosen || chosen->beats(other) || has_dots || other.times.instants == chosen->times.instants)
      continue;
    DateTie& tie = chosen->times.format.tie;
    tie = std::max(tie, other.steps == chosen->steps ? DateTie::kSameSteps : DateTie::kOtherSteps);
  }
  return std::move(chosen->times);
}

std::string joined_cells(std::string_view date, std::string_view time) {
  const auto start_of_clock = [](std::string_view cell) {
    const std::size_t colon = cell.find(':');
    return colon == std::string_view::npos ? colon : cell.find_last_of(" T", colon);
  };
  if (time.empty()) return std::string(date);
  return std::string(date.substr(0, start_of_clock(date))).append(" ").append(time.substr(start_of_clock(time) + 1));
}

std::string interval_text(double interval, TimeKind kind) {
  if (kind == TimeKind::kNumber) return fmt::format("{:.3g}", interval);
  for (const auto& [seconds, unit] : {std::pair(kSecondsPerDay, "days"), {3600.0, "h"}, {60.0, "min"}}) {
    if (interval >= 2 * seconds) return fmt::format("{:.3g} {}", interval / seconds, unit);
  }
  return fmt::format("{:.3g} s", interval);
}

}  // namespace mlptrain
