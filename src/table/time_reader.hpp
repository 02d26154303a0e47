// From a table's time cells to instants and the local clock, in the one way that training, batches and streams share.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "table/notes.hpp"
#include "table/table.hpp"
#include "table/time_zone.hpp"
#include "table/timestamp.hpp"

namespace mlptrain {

// What depends on the times, and so what a fault in them costs. The last is a calendar that knows the date.
enum class TimeUse { kLabels, kOrder, kCalendar, kDates };

// Which rows belong together, and in what order.
struct KeyColumns {
  std::string group;  // Empty without a group column.
  bool group_by_file = false;
  std::vector<std::string> time;  // No column, one, or a date and a time of day.
  bool time_was_found = false;    // The user did not name the time column.
  DateOrder date_order = DateOrder::kUnknown;
  double interval = 0;  // The usual step of the training rows' time, where the model follows the clock; otherwise 0.
  std::optional<TimeKind> time_kind = {};  // Set once a model has been fitted to the times.
  std::string zone = {};                   // That of the calendar. Empty where the training times had no offset.
  std::int64_t group_rows = 0;             // The rows of the median training group, where there is history.
  double common_gap = 0;  // With lags: the steps of a gap that was common in training, such as a weekend; or 0.
  // A model of format 1 or 2 keeps to the rules that it was trained by: its history counts rows, no clock is repaired,
  // and only --na makes a code for missing.
  bool earlier_rules = false;

  [[nodiscard]] bool has_groups() const { return group_by_file || !group.empty(); }
  [[nodiscard]] std::string time_name() const;
  [[nodiscard]] std::string clock_name() const {
    return zone.empty() || zone == kAsWritten ? "local clock" : "clock of " + zone;
  }
  bool operator==(const KeyColumns&) const = default;
};

// Whether the times go back about as often as forwards, as lap times, due dates and the times of shuffled rows do.
bool is_erratic(const std::vector<double>& times);
// Whether a clock that reads `before` and then `after` has been set back for the end of summer time.
bool is_repeated_hour(double before, double after);
// Whether the time lies just after a day from which unset clocks count, such as 1 January 1970.
bool is_near_epoch(double time);

// The time that passed between two readings, across midnight and a repeated hour. It is NaN where the clock was
// missing or unset, and negative where it truly stepped back.
double time_between(double before, double after, TimeKind kind, bool has_offsets = false);

class TimeReader {
 public:
  TimeReader(KeyColumns columns, TimeUse use, int threads);

  // Both set table.keys.clock and, for a calendar, wall_clock. They throw InputError where times are needed and cannot
  // be read in just one way. The first takes the parts of a table in turn, and the first part settles the format.
  void read(Table& table);
  void read_live(Table& row);  // No row settles anything that the next could not correct.

  [[nodiscard]] const std::optional<TimeFormat>& format() const { return format_; }  // None without usable times.
  [[nodiscard]] const KeyColumns& columns() const { return columns_; }               // With the zone, once it is found.
  void add_notes(DataNotes& notes) const;

 private:
  [[nodiscard]] Times parse(const Table& table, const std::optional<TimeFormat>& known) const;
  void check_format(const TimeFormat& format) const;
  void set_clocks(Times times, Table& table);

  KeyColumns columns_;
  TimeUse use_;
  int threads_;
  std::optional<TimeZone> zone_;
  std::optional<TimeFormat> format_;
  bool format_is_open_ =
      false;  // Typed times, and dates that fit several orders, say nothing of how a later part's text is to be read.
  bool has_failed_ = false, was_converted_ = false;
  std::int64_t without_time_ = 0;
  int rows_in_other_order_ = 0;  // The latest live rows that the order in use could not read.
  std::string unreadable_;       // The first such cell and its row.
};

}  // namespace mlptrain
