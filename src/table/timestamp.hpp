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

enum class DateOrder { kUnknown, kDayFirst, kMonthFirst };  // Of a date such as 01/02/2023.
inline constexpr std::array<std::string_view, 3> kDateOrderNames = {"auto", "dmy", "mdy"};
DateOrder date_order_named(std::string_view name);  // Throws InputError.

enum class TimeKind {
  kNumber,     // In any unit, from any start.
  kTimeOfDay,  // Seconds since midnight.
  kDate,       // Seconds since 1970.
};

// What a column's first cells settle for those that follow.
struct TimeFormat {
  TimeKind kind = TimeKind::kNumber;
  DateOrder order = DateOrder::kUnknown;  // Unknown unless the dates need one.
  bool order_is_guess = false;            // No date has a day above 12.
  bool is_numeric = false;                // The cells are numbers, such as Unix time.
  double units_per_second = 1;            // Of those.
};

// Both are NaN for a cell that is empty or cannot be read.
struct Times {
  std::vector<double> instants;    // In UTC, where a cell gives its offset.
  std::vector<double> wall_clock;  // As written. Empty where that is the same for every cell.
  std::int64_t unreadable = 0;
  std::size_t first_unreadable = 0;
  TimeFormat format;
};

// Without `known`, finds the format. `hint` then decides where the dates allow both orders.
Times parse_times(const TextCells& cells, const std::optional<TimeFormat>& known, DateOrder hint, char decimal_mark,
                  int threads);

// A date and a time of day that stand in two columns, as one cell.
inline std::string joined_cells(std::string_view date, std::string_view time) {
  return std::string(date).append(time.empty() ? "" : " ").append(time);
}

// "2.5 s", "15 min"; or just the number, where its unit is not known.
std::string interval_text(double interval, TimeKind kind);

}  // namespace mlptrain
