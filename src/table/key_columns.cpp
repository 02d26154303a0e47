#include "table/key_columns.hpp"

#include <algorithm>
#include <cmath>

#include "core/setting.hpp"
#include "mlptrain/error.hpp"
#include "table/column_builder.hpp"
#include "table/row_position.hpp"

namespace mlptrain {
namespace {

// The times of the source's first rows in these columns, joined. None unless most can be read.
std::optional<Times> sample_times(const TableSource& source, const std::vector<std::size_t>& columns) {
  const std::vector<std::string> first = source.sample(columns.front()), last = source.sample(columns.back());
  TextCells cells;
  for (std::size_t row = 0; row < first.size(); ++row)
    cells.push_back(joined_cells(first[row], columns.size() > 1 ? last[row] : ""));
  Times times = parse_times(cells, std::nullopt, DateOrder::kUnknown, '.', 1);
  std::erase_if(times.instants, [](double time) { return std::isnan(time); });
  return std::ssize(times.instants) > times.unreadable ? std::optional(std::move(times)) : std::nullopt;
}

// How many steps go the way that most do. The start of a query, or a delivery date, has fewer than the time itself.
std::int64_t steps_onwards(const std::vector<double>& times) {
  std::int64_t sum = 0;
  for (std::size_t row = 1; row < times.size(); ++row)
    sum += times[row] > times[row - 1] ? 1 : times[row] < times[row - 1] ? -1 : 0;
  return std::abs(sum);
}

// A spreadsheet stores a time of day as one on its own first day, in 1899, 1900 or 1970.
bool holds_times_of_day(const TableSource& source, std::size_t column) {
  const std::optional<Times> own = sample_times(source, {column});
  const auto has_no_date = [](double time) { return time < kSecondsPerDay; };
  return !own || (!own->format.is_numeric && std::ranges::all_of(own->instants, has_no_date));
}

bool is_clock(const TableSource& source, std::size_t column) {
  const TableColumn sample = text_column(source.names()[column], source.sample(column));
  const ColumnType type = type_of(sample);
  return type == ColumnType::kTimestamp || (type == ColumnType::kNumber && row_position(sample) == RowPosition::kClock);
}

// Whether sorting by the dates would undo the order that a running clock, such as time_s, gives the rows.
bool contradicts(const TableSource& source, const std::vector<std::size_t>& dates, std::size_t clock) {
  const std::optional<Times> by_date = sample_times(source, dates), by_clock = sample_times(source, {clock});
  if (!by_date || !by_clock || by_clock->format.kind != TimeKind::kNumber) return false;
  const std::vector<double>&days = by_date->instants, &ticks = by_clock->instants;
  if (days.size() != ticks.size() || 3 * steps_onwards(ticks) < 2 * std::ssize(ticks)) return false;
  std::size_t opposed = 0;
  for (std::size_t row = 1; row < days.size(); ++row)
    opposed += (days[row] < days[row - 1]) != (ticks[row] < ticks[row - 1]) ? 1 : 0;
  return 3 * opposed > days.size();
}

bool are_days(const Times& times) {
  return std::ranges::all_of(times.instants, [](double time) { return std::fmod(time, kSecondsPerDay) == 0; });
}

// Checkpoints of format 2 do not name their time. It was the first column of dates, joined with one of times of
// day if the dates were written without any.
std::vector<std::size_t> first_dates(const TableSource& source, const std::vector<std::size_t>& clocks) {
  for (const std::size_t date : clocks) {
    const std::optional<Times> dates = sample_times(source, {date});
    if (!dates || dates->format.kind != TimeKind::kDate) continue;
    const bool is_bare = are_days(*dates) && source.sample(date).front().find(':') == std::string::npos;
    for (std::size_t i = 0; is_bare && i < clocks.size(); ++i) {
      const std::optional<Times> own = sample_times(source, {clocks[i]});
      if ((!own || own->format.kind == TimeKind::kTimeOfDay) && sample_times(source, {date, clocks[i]}))
        return {date, clocks[i]};
    }
    return {date};
  }
  return {};
}

std::vector<std::size_t> steadiest_dates(const TableSource& source, const std::vector<std::size_t>& clocks) {
  std::vector<std::size_t> best;
  std::int64_t most_steps = -1;
  for (const std::size_t date : clocks) {
    std::optional<Times> times = sample_times(source, {date});
    if (!times || times->format.kind != TimeKind::kDate || (clocks.size() > 1 && holds_times_of_day(source, date)))
      continue;
    std::vector<std::size_t> own = {date};
    for (std::size_t i = 0; own.size() == 1 && i < clocks.size() && are_days(*times); ++i) {
      std::optional<Times> both = clocks[i] != date && holds_times_of_day(source, clocks[i])
                                      ? sample_times(source, {date, clocks[i]})
                                      : std::nullopt;
      if (!both) continue;
      own.push_back(clocks[i]);
      times = std::move(both);
    }
    // An earlier column stays unless this one is clearly better, since shuffled rows have few steps onwards in any.
    const bool varies = std::ranges::adjacent_find(times->instants, std::not_equal_to()) != times->instants.end();
    const std::int64_t steps = (varies ? 1 : 0) + steps_onwards(times->instants);
    if (best.empty() || (most_steps == 0 && steps > 0) || steps > most_steps + std::ssize(times->instants) / 3) {
      best = own;
      most_steps = steps;
    }
  }
  for (const std::size_t clock : clocks) {
    if (!best.empty() && contradicts(source, best, clock)) return {clock};
  }
  return best;
}

}  // namespace

KeyColumns with_options(KeyColumns keys, const KeyOptions& options) {
  if (!options.group.empty() && options.group_by_file)
    throw InputError(setting("group") + " and " + setting("group_by_file") + " cannot both be given");
  if (options.time.size() > 2) throw InputError(setting("time") + ": expected one column, or a date and a time of day");
  if (!options.group.empty() || options.group_by_file) {
    keys.group = options.group;
    keys.group_by_file = options.group_by_file;
  }
  if (!options.time.empty()) {
    keys.time = options.time;
    keys.time_was_found = false;
  }
  if (options.date_order != DateOrder::kUnknown) keys.date_order = options.date_order;
  if (!options.zone.empty()) keys.zone = options.zone;
  keys.earlier_rules |= options.earlier_rules;
  if (keys.earlier_rules && keys.zone.empty()) keys.zone = kAsWritten;
  return keys;
}

KeyPlaces find_keys(const ColumnNames& names, const KeyColumns& keys, const KeyOptions& options, bool has_calendar) {
  KeyPlaces places;
  if (!options.group.empty() || (!keys.group.empty() && names.has(keys.group))) {
    places.group = names.find({keys.group}, setting("group") + " names").front();
  }
  // A date and a time of day may also come joined, under the name that the model gives the pair.
  const std::vector<std::string> time =
      keys.time.size() > 1 && names.has(keys.time_name()) ? std::vector{keys.time_name()} : keys.time;
  const bool present = std::ranges::all_of(time, [&](const std::string& name) { return names.has(name); });
  const bool named = !options.time.empty() && options.time != std::vector<std::string>{"none"};
  if (present || named || has_calendar)
    places.time = names.find(time, named ? setting("time") + " names" : "the model's calendar needs");
  return places;
}

std::vector<std::size_t> find_timestamp(const TableSource& source, const std::vector<std::size_t>& except,
                                        bool earlier_rules) {
  constexpr std::size_t kColumnsToSearch = 64;  // From each end.
  const std::size_t columns = source.names().size();
  std::vector<std::size_t> clocks;
  for (std::size_t column = 0; column < columns; ++column) {
    if (std::ranges::count(except, column) > 0) continue;
    if (source.has_typed_times(column) ||
        (std::min(column, columns - column) <= kColumnsToSearch && is_clock(source, column)))
      clocks.push_back(column);
  }
  std::vector<std::size_t> best = earlier_rules ? first_dates(source, clocks) : steadiest_dates(source, clocks);
  if (!best.empty()) return best;
  clocks.resize(std::min<std::size_t>(clocks.size(), 1));
  return clocks;
}

}  // namespace mlptrain
