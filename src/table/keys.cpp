#include "table/keys.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "core/setting.hpp"
#include "table/words.hpp"

namespace mlptrain {

KeyReader::KeyReader(KeyColumns columns, TimeUse use, int threads)
    : times_(std::move(columns), use, threads), use_(use) {}

std::int32_t KeyReader::add_group(std::string_view name) {
  auto known = group_of_name_.find(name);
  if (known == group_of_name_.end()) {
    known = group_of_name_.emplace(names_.emplace_back(name), group_of_name_.size()).first;
    clocks_.resize(names_.size());
    if (const double last_time = last_time_of ? last_time_of(name) : NAN; !std::isnan(last_time))
      clocks_.back() = {last_time, last_time, last_time};
  }
  return known->second;
}

void KeyReader::read_groups(Table& table) {
  std::vector<std::int32_t>& groups = table.keys.groups;
  if (const std::int32_t only = table.group_cells.empty() ? add_group("") : 0; only > 0)
    groups.assign(table.rows, only);
  groups.reserve(table.group_cells.size());
  for (std::size_t row = 0; row < table.group_cells.size(); ++row) {
    const std::string_view name = table.group_cells[row];
    without_group_ += name.empty() ? 1 : 0;
    groups.push_back(row > 0 && name == names_[groups.back()] ? groups.back() : add_group(name));
  }
}

// Where the clock was set back or was not set at all, the rows were logged in the right order all the same. This moves
// their times on, so that sorting leaves them in it.
void KeyReader::repair_clock(RowKeys& keys, std::span<const RowIndex> rows, GroupClock& clock) {
  const TimeKind kind = time_format()->kind;
  for (std::size_t i = 0; i < rows.size(); ++i) {
    const double time = keys.clock[rows[i]];
    if (!std::isnan(time) && !std::isnan(clock.last_read)) {
      const double plain = time - clock.last_read,
                   step = time_between(clock.last_read, time, kind, time_format()->has_offsets);
      // After a single row that came late, the next goes on from where the clock was.
      const bool came_late =
          kind == TimeKind::kDate && i + 1 < rows.size() && keys.clock[rows[i + 1]] > clock.last_read;
      if (std::isnan(step)) clock.is_unset = plain < 0;
      if (step > plain && !came_late) clock.shift += step - plain;
      repairs_ += (std::isnan(step) && plain < 0) || (step > plain && !came_late && kind == TimeKind::kDate) ? 1 : 0;
    }
    if (!std::isnan(time)) clock.last_read = time;
    keys.times[rows[i]] = clock.is_unset ? NAN : time + clock.shift;
    if (clock.is_unset && !keys.wall_clock.empty()) keys.wall_clock[rows[i]] = NAN;
  }
}

// `rows` are those of one group, in the file's order.
void KeyReader::order_group(Table& table, std::span<RowIndex> rows) {
  std::vector<double>& times = table.keys.times;
  GroupClock& clock = clocks_[table.keys.group_of(rows.front())];
  std::int64_t forwards = 0, backwards = 0;
  const auto count_steps = [&](double last) {
    forwards = backwards = 0;
    for (const RowIndex row : rows) {
      forwards += times[row] > last ? 1 : 0;
      backwards += times[row] < last ? 1 : 0;
      if (!std::isnan(times[row])) last = times[row];
    }
  };
  const bool has_begun = !std::isnan(clock.last_time);
  count_steps(clock.last_read);
  const bool trusted = !columns().time_was_found || (time_format() && time_format()->kind == TimeKind::kDate);
  // In a file that has the newest rows first, so do rows with equal times.
  const bool is_reversed = backwards > forwards + (has_begun ? 1 : 0);
  // By the earlier rules, a row without a time takes that of the row above it even in such a file.
  for (std::size_t i = 1; is_reversed && columns().earlier_rules && i < rows.size(); ++i) {
    if (std::isnan(times[rows[i]])) times[rows[i]] = times[rows[i - 1]];
  }
  if (is_reversed) std::ranges::reverse(rows);
  constexpr std::int64_t kStepsPerFault = 5;
  const bool is_shuffled = kStepsPerFault * (std::min(forwards, backwards) - 1) > forwards + backwards;
  if (time_format() && !columns().earlier_rules && !is_shuffled) repair_clock(table.keys, rows, clock);
  count_steps(clock.last_time);

  const auto first_known = std::ranges::find_if(rows, [&](RowIndex row) { return !std::isnan(times[row]); });
  if (!has_begun) clock.last_time = first_known != rows.end() ? times[*first_known] : -HUGE_VAL;
  for (const RowIndex row : rows) {
    if (!std::isnan(table.keys.clock[row])) clock.last_read = table.keys.clock[row];
    clock.last_time = times[row] = std::isnan(times[row]) ? clock.last_time : times[row];
  }
  if (!trusted && !is_reversed) {
    restarts_ += backwards;
    for (const RowIndex row : rows) clock.latest = times[row] = std::max(clock.latest, times[row]);
    return;
  }
  if (backwards > 0 || is_reversed) {
    in_time_order_ = table.keys.in_time_order = false;
    if (trusted) std::ranges::stable_sort(rows, {}, [&](RowIndex row) { return times[row]; });
    if (times[rows.front()] < clock.latest && late_row_ == 0) late_row_ = table.first_row + rows.front() + 1;
  }
  clock.latest = std::max(clock.latest, times[rows.back()]);
}

void KeyReader::read(Table& table) {
  RowKeys& keys = table.keys = {};
  read_groups(table);
  times_.read(table);
  keys.times = keys.clock;
  if (keys.groups.empty() && keys.times.empty()) return;
  keys.sequence.resize(table.rows);
  std::iota(keys.sequence.begin(), keys.sequence.end(), 0);
  const auto group_of = [&](RowIndex row) { return keys.group_of(row); };
  if (!std::ranges::is_sorted(keys.groups)) std::ranges::stable_sort(keys.sequence, {}, group_of);
  for (auto first = keys.sequence.begin(); !keys.times.empty() && first != keys.sequence.end();) {
    const auto end = std::ranges::upper_bound(first, keys.sequence.end(), group_of(*first), {}, group_of);
    order_group(table, {first, end});
    first = end;
  }
  if (std::ranges::is_sorted(keys.sequence)) keys.sequence = std::vector<RowIndex>();
}

void KeyReader::add_notes(DataNotes& notes) const {
  if (without_group_ > 0) {
    notes.warnings.push_back(fmt::format("Column {} is empty in {}, which count as one more group.",
                                         quote(columns().group), counted(without_group_, "row")));
  }
  times_.add_notes(notes);
  if (use_ == TimeUse::kLabels) return;
  const std::string name = quote(columns().time_name());
  if (restarts_ > 0) {
    notes.warnings.push_back(fmt::format(
        "Column {} starts again {}, and the rows keep the order in which they were logged. If sessions start there, "
        "name them with {}; to sort the rows, name the column with {}.",
        name, counted(restarts_, "time"), setting("group"), setting("time")));
  }
  if (repairs_ > 0) {
    notes.facts.push_back(fmt::format(
        "The clock of {} repeats an hour or loses its date {}; those rows keep the order in which they were logged.",
        name, counted(repairs_, "time")));
  }
  if (!in_time_order_)
    notes.facts.push_back(fmt::format("The rows are not in time order; they are taken in that of {}.", name));
}

}  // namespace mlptrain
