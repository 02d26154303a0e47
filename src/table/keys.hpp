// From a table's group and time cells to the order of its rows.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "table/notes.hpp"
#include "table/table.hpp"
#include "table/time_reader.hpp"

namespace mlptrain {

// Reads one table, or the consecutive parts of one.
class KeyReader {
 public:
  KeyReader(KeyColumns columns, TimeUse use, int threads = 1);

  // Sets table.keys. Throws as TimeReader does.
  void read(Table& table);

  // Has each group's time run forwards in all rows so far?
  [[nodiscard]] bool in_time_order() const { return in_time_order_; }
  // The first data row, from 1, that is earlier than a row of its group in an earlier part; 0 if there is none.
  [[nodiscard]] std::int64_t late_row() const { return late_row_; }

  // A clock without dates that was not named by the user is not followed where it starts again.
  [[nodiscard]] bool clock_restarts() const { return restarts_ > 0; }

  // If this is set, a new group goes on from the time that it gives, as if an earlier part had ended there.
  std::function<double(std::string_view group)> last_time_of;

  [[nodiscard]] const std::vector<std::string>& group_names() const {
    return names_;
  }  // In order of appearance. Without groups, one is empty.
  [[nodiscard]] const std::optional<TimeFormat>& time_format() const { return times_.format(); }
  [[nodiscard]] const KeyColumns& columns() const { return times_.columns(); }

  void add_notes(DataNotes& notes) const;

 private:
  // Where a group's time stood at the end of the earlier parts.
  struct GroupClock {
    double last_read = NAN;     // The last time that could be read, as it was written.
    double last_time = NAN;     // The last row's entry in RowKeys::times.
    double latest = -HUGE_VAL;  // The latest such entry.
    double shift = 0;           // What repairs have added to the times.
    bool is_unset = false;      // The clock has lost its date.
  };

  std::int32_t add_group(std::string_view name);
  void read_groups(Table& table);
  void repair_clock(RowKeys& keys, std::span<const RowIndex> rows, GroupClock& clock);
  void order_group(Table& table, std::span<RowIndex> rows);

  TimeReader times_;
  TimeUse use_;
  std::map<std::string, std::int32_t, std::less<>> group_of_name_;
  std::vector<std::string> names_;
  std::vector<GroupClock> clocks_;
  bool in_time_order_ = true;
  std::int64_t late_row_ = 0, restarts_ = 0, repairs_ = 0, without_group_ = 0;
};

}  // namespace mlptrain
