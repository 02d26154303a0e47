// From a column's text to times.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "table/text_cells.hpp"

namespace mlptrain {

inline constexpr double kSecondsPerDay = 86'400;
inline constexpr double kSerialOf1970 = 25'569, kSerialOf2100 = 73'051;  // A spreadsheet's numbers for those days.

enum class DateOrder { kUnknown, kDayFirst, kMonthFirst, kYearFirst };  // How to read a date such as 01/02/03.
inline constexpr std::array<std::string_view, 4> kDateOrderNames = {"auto", "dmy", "mdy", "ymd"};
DateOrder date_order_named(std::string_view name);  // Throws InputError.

enum class TimeKind {
  kNumber,     // In any unit, from any start.
  kTimeOfDay,  // Seconds since midnight.
  kDate,       // Seconds since 1970.
};

// Where nothing shows the order of the dates, the readings may differ only by a constant, as within one day, or by
// more.
enum class DateTie { kNone, kSameSteps, kOtherSteps };

// The format of a time column. It is found from the first cells read, and then holds for the rest.
struct TimeFormat {
  TimeKind kind = TimeKind::kNumber;
  DateOrder order = DateOrder::kUnknown;  // Unknown unless the dates need one.
  DateTie tie = DateTie::kNone;
  bool is_numeric = false;      // The cells are numbers, such as Unix time.
  double units_per_second = 1;  // The unit of numeric cells: 1000 for milliseconds.
  bool is_serial = false;       // They count days by the local clock, as a spreadsheet does.
  bool has_offsets = false;     // The times are instants, so no hour of theirs repeats.
};

// An instant is NaN for a cell that is empty or cannot be read.
struct Times {
  std::vector<double> instants;  // In UTC, where a cell gives its offset.
  std::vector<double> offsets;   // NaN for a cell that gives none. Empty if no cell does.
  std::int64_t unreadable = 0;
  std::size_t first_unreadable = 0;
  TimeFormat format;
};

// Whether more cells are unreadable than damage explains: over two, and over 5%.
inline bool are_many_faults(std::int64_t unreadable, std::int64_t cells) {
  return unreadable > 2 && 20 * unreadable > cells;
}

// Without a `known` format, this finds one. `hint` decides the order unless the dates clearly have another.
Times parse_times(const TextCells& cells, const std::optional<TimeFormat>& known, DateOrder hint, char decimal_mark,
                  int threads);

// Joins a date and a time of day from two columns into one cell. A spreadsheet may have added midnight to the first,
// and a day of its own to the second.
std::string joined_cells(std::string_view date, std::string_view time);

// Formats an interval as "2.5 s" or "15 min", or as a bare number if its unit is not known.
std::string interval_text(double interval, TimeKind kind);

}  // namespace mlptrain
