// From a table's group and time cells to the order of its rows.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "table/notes.hpp"
#include "table/table.hpp"
#include "table/timestamp.hpp"

namespace mlptrain {

// What depends on the times, and so what a fault in them costs.
enum class TimeUse { kLabels, kOrder, kCalendar };

// Which rows belong together, and in what order.
struct KeyColumns {
  std::string group;  // Empty without a group column.
  bool group_by_file = false;
  std::vector<std::string> time;  // No column, one, or a date and a time of day.
  bool time_was_found = false;    // The user did not name the time column.
  DateOrder date_order = DateOrder::kUnknown;
  double interval = 0;  // The median step of the training rows' time, where there is history; otherwise 0.

  [[nodiscard]] bool has_groups() const { return group_by_file || !group.empty(); }
  [[nodiscard]] std::string time_name() const;
  bool operator==(const KeyColumns&) const = default;
};

// Reads one table, or the consecutive parts of one.
class KeyReader {
 public:
  KeyReader(KeyColumns columns, TimeUse use, int threads = 1);

  // Sets table.keys. Times that are mostly unreadable throw InputError if they are needed, and are otherwise left out.
  void read(Table& table);

  // Has each group's time run forwards in all rows so far?
  [[nodiscard]] bool in_time_order() const { return in_time_order_; }
  // The first data row, from 1, that is earlier than a row of its group in an earlier part; 0 if there is none.
  [[nodiscard]] std::int64_t late_row() const { return late_row_; }
  // A clock without dates that was not named by the user is not followed where it starts again.
  [[nodiscard]] bool clock_restarts() const { return restarts_ > 0; }

  [[nodiscard]] const std::vector<std::string>& group_names() const { return names_; }    // In order of appearance.
  [[nodiscard]] const std::optional<TimeFormat>& time_format() const { return format_; }  // None without usable times.

  void add_notes(DataNotes& notes) const;

 private:
  void read_groups(Table& table);
  void read_times(Table& table);
  void order_group(Table& table, std::span<RowIndex> rows);

  KeyColumns columns_;
  TimeUse use_;
  int threads_;
  std::map<std::string, std::int32_t, std::less<>> group_of_name_;
  std::vector<std::string> names_;
  // For each group, from earlier parts: the latest time that orders it, and the time in its last cell.
  std::vector<double> latest_, last_read_;
  std::optional<TimeFormat> format_;
  bool format_is_typed_ = false;  // Typed times say nothing of how a later part's text is to be read.
  bool has_failed_ = false, in_time_order_ = true;
  std::int64_t late_row_ = 0, restarts_ = 0, without_time_ = 0, without_group_ = 0;
  std::string unreadable_;  // The first such cell and its row.
};

}  // namespace mlptrain
