#include "table/keys.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "core/setting.hpp"
#include "mlptrain/error.hpp"
#include "table/words.hpp"

namespace mlptrain {
namespace {

Times decoded_times(const TimeCells& cells) {
  Times times;
  times.format.kind = TimeKind::kDate;
  for (const auto& [instant, utc_offset] : cells.typed) {
    times.instants.push_back(std::isfinite(instant + utc_offset) ? instant : NAN);
    times.wall_clock.push_back(times.instants.back() + utc_offset);
  }
  return times;
}

}  // namespace

std::string KeyColumns::time_name() const { return fmt::format("{}", fmt::join(time, " ")); }

KeyReader::KeyReader(KeyColumns columns, TimeUse use, int threads)
    : columns_(std::move(columns)), use_(use), threads_(threads) {}

void KeyReader::read_groups(Table& table) {
  std::vector<std::int32_t>& groups = table.keys.groups;
  groups.reserve(table.group_cells.size());
  for (std::size_t row = 0; row < table.group_cells.size(); ++row) {
    const std::string_view name = table.group_cells[row];
    without_group_ += name.empty() ? 1 : 0;
    if (row > 0 && name == names_[groups.back()]) {
      groups.push_back(groups.back());
      continue;
    }
    auto known = group_of_name_.find(name);
    if (known == group_of_name_.end())
      known = group_of_name_.emplace(names_.emplace_back(name), group_of_name_.size()).first;
    groups.push_back(known->second);
  }
}

void KeyReader::read_times(Table& table) {
  if (table.time_cells.empty() || has_failed_) return;
  const TimeCells& cells = table.time_cells;
  Times times = cells.text.empty() ? decoded_times(cells)
                                   : parse_times(cells.text, format_is_typed_ ? std::nullopt : format_,
                                                 columns_.date_order, table.text_format.decimal_mark, threads_);
  const std::int64_t missing = std::ranges::count_if(times.instants, [](double time) { return std::isnan(time); });
  if (times.unreadable > 0 && unreadable_.empty()) {
    unreadable_ = fmt::format("{} in data row {} of {}", quote(table.time_cells[times.first_unreadable]),
                              table.first_row + times.first_unreadable + 1, table.name);
  }
  // Later parts have the first one's format, so that many faults in them show that it was mistaken.
  const bool mistaken =
      format_ ? times.unreadable > 100 && 10 * times.unreadable > table.rows : times.unreadable > table.rows - missing;
  if (mistaken && (use_ == TimeUse::kCalendar || (use_ == TimeUse::kOrder && (format_ || !columns_.time_was_found)))) {
    throw InputError(fmt::format(
        "column {} cannot be read as a time: {}. ISO 8601 and plain numbers always can{}", quote(columns_.time_name()),
        unreadable_, format_ && format_->order != DateOrder::kUnknown ? "; see also " + setting("date_order") : ""));
  }
  has_failed_ = mistaken && !format_;
  if (has_failed_) return;
  if ((!format_ || format_is_typed_) && missing < table.rows) {
    format_ = times.format;
    format_is_typed_ = cells.text.empty();
  }
  if (use_ == TimeUse::kCalendar) {
    if (format_ && format_->kind == TimeKind::kNumber) {
      throw InputError(fmt::format("{} needs dates or times of day, and column {} holds plain numbers",
                                   setting("calendar"), quote(columns_.time_name())));
    }
    table.keys.wall_clock = times.wall_clock.empty() ? times.instants : std::move(times.wall_clock);
  }
  table.keys.times = std::move(times.instants);
  without_time_ += missing;
}

// `rows` are those of one group, in the file's order.
void KeyReader::order_group(Table& table, std::span<RowIndex> rows) {
  std::vector<double>& times = table.keys.times;
  const std::int32_t group = table.keys.group_of(rows.front());
  double &latest = latest_[group], &last = last_read_[group];
  const auto first_known = std::ranges::find_if(rows, [&](RowIndex row) { return !std::isnan(times[row]); });
  if (std::isinf(last) && first_known != rows.end()) last = times[*first_known];
  std::int64_t forwards = 0, backwards = 0;
  for (const RowIndex row : rows) {
    if (std::isnan(times[row])) times[row] = last;
    forwards += times[row] > last ? 1 : 0;
    backwards += times[row] < last ? 1 : 0;
    last = times[row];
  }
  const bool trusted = !columns_.time_was_found || (format_ && format_->kind == TimeKind::kDate);
  if (!trusted && backwards <= forwards + (std::isinf(latest) ? 0 : 1)) {
    restarts_ += backwards;
    for (const RowIndex row : rows) latest = times[row] = std::max(latest, times[row]);
    return;
  }
  if (backwards > 0) {
    in_time_order_ = table.keys.in_time_order = false;
    // In a file that has the newest rows first, so do rows with equal times.
    if (backwards > forwards) std::ranges::reverse(rows);
    if (trusted) std::ranges::stable_sort(rows, {}, [&](RowIndex row) { return times[row]; });
    if (times[rows.front()] < latest && late_row_ == 0) late_row_ = table.first_row + rows.front() + 1;
  }
  latest = std::max(latest, times[rows.back()]);
}

void KeyReader::read(Table& table) {
  RowKeys& keys = table.keys = {};
  read_groups(table);
  read_times(table);
  if (keys.groups.empty() && keys.times.empty()) return;
  latest_.resize(std::max<std::size_t>(1, names_.size()), -HUGE_VAL);
  last_read_.resize(latest_.size(), -HUGE_VAL);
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
                                         quote(columns_.group), counted(without_group_, "row")));
  }
  if (use_ == TimeUse::kLabels) return;
  const std::string name = quote(columns_.time_name());
  if (has_failed_) {
    notes.warnings.push_back(fmt::format(
        "Column {} cannot be read as a time ({}), so the rows are taken in the file's order.", name, unreadable_));
  } else if (without_time_ > 0) {
    notes.warnings.push_back(fmt::format("Column {} gives no time for {}{}. Each stays beside the row above it.", name,
                                         counted(without_time_, "row"),
                                         unreadable_.empty() ? "" : ", such as " + unreadable_));
  }
  if (restarts_ > 0) {
    notes.warnings.push_back(fmt::format(
        "Column {} steps back {}, and the rows are taken in the file's order all the same. If sessions start "
        "there, name them with {}; to sort the rows, name the column with {}.",
        name, counted(restarts_, "time"), setting("group"), setting("time")));
  }
  if (!in_time_order_)
    notes.facts.push_back(fmt::format("The rows are not in time order; they are taken in that of {}.", name));
  if (format_ && format_->order_is_guess) {
    notes.warnings.push_back(
        fmt::format("No date in {} has a day above 12, so it is a guess that the {} comes first. {} settles it.", name,
                    format_->order == DateOrder::kDayFirst ? "day" : "month", setting("date_order")));
  }
}

}  // namespace mlptrain
