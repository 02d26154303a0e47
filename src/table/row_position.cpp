#include "table/row_position.hpp"

#include <algorithm>
#include <cmath>
#include <string>
#include <vector>

#include "table/words.hpp"

namespace mlptrain {
namespace {

constexpr std::size_t kEnoughRows = 20'000;

bool is_clock(const TableColumn& column, const Steps& steps) {
  const std::string plain = normalized(column.name);
  const std::string_view name = trim(std::string_view(plain).substr(0, plain.find_first_of("([")));
  if (is_listed("|timestamp|time stamp|datetime|date time|date/time|date|datum|unix time|unixtime|", name)) return true;
  if (is_listed("|time|ts|x value|epoch|seconds|millis|zeit|t s|t ms|time s|time ms|time sec|", name) ||
      name.starts_with("timestamp") || (name == "t" && column.name.starts_with('t'))) {  // T is a temperature.
    return steps.one_way();
  }
  if (name.starts_with("time ") || name.starts_with("elapsed")) {
    // "Time in cycles" that starts again for each machine is an age.
    return steps.one_way() && std::min(steps.up, steps.down) == 0;
  }
  const auto is_unix_time = [](double value) {
    return (value > 1.2e9 && value < 2.2e9) || (value > 1.2e12 && value < 2.2e12);  // In seconds or milliseconds.
  };
  const bool ticks = steps.one_way() && 2 * (steps.up + steps.down) > steps.count;
  return steps.count >= 20 && ticks && all_numbers(column, is_unix_time);
}

// Whole numbers that all differ.
struct Uniqueness {
  bool distinct = false;
  bool consecutive = false;  // In some order, with few gaps.
};

Uniqueness uniqueness_of(const TableColumn& column) {
  std::vector<double> values;
  double low = HUGE_VAL, high = -HUGE_VAL;
  const bool whole = all_numbers(column, [&](double value) {
    if (values.size() < kEnoughRows) values.push_back(value);
    low = std::min(low, value);
    high = std::max(high, value);
    return value == std::floor(value);
  });
  const auto count = static_cast<double>(column.seen(CellKind::kNumber).count);
  if (!whole || count < 5 || high - low + 1 < 0.99 * count) return {};
  std::ranges::sort(values);
  const bool distinct = 100 * std::ranges::unique(values).size() <= values.size();  // A logger may repeat a line.
  return {distinct, distinct && high - low < 1.25 * count};
}

// "PartID" and "part_id", but not "fluid" or "GRID".
bool has_id_name(const std::string& name, const std::string& plain) {
  const bool camel_case = name.size() > 2 && (name.ends_with("ID") || name.ends_with("Id")) &&
                          name[name.size() - 3] >= 'a' && name[name.size() - 3] <= 'z';
  return camel_case || plain.ends_with(" id") || plain.starts_with("serial") ||
         is_listed("|id|uid|udi|index|idx|record|rec|recno|seq|sequence|key|", plain);
}

// The name must say so, since an hour, an angle or an age can count just as a row counter does.
RowPosition counter_kind(const TableColumn& column, const Steps& steps) {
  const std::string name = normalized(column.name);
  if (column.row_names || is_listed("|unnamed: 0|unnamed: 0.1|#|row|row id|rowid|", name)) {
    return all_whole(column) ? RowPosition::kCounter : RowPosition::kNone;
  }
  const Uniqueness values = uniqueness_of(column);
  const bool rises = steps.count >= 4 && steps.one_way() && steps.up + steps.down >= 0.9 * steps.count;
  const RowPosition kind = rises ? RowPosition::kCounter : RowPosition::kId;
  if (has_id_name(column.name, name)) {
    const bool unique = values.consecutive || (values.distinct && steps.count >= 20);
    return unique || (rises && all_whole(column)) ? kind : RowPosition::kNone;
  }
  // These can also name a signal: n is a speed, NO a gas, and there is a Reynolds number.
  const bool count_name = is_listed("|num|number|no|nr|sample|scan|line|counter|obs|observation|", name);
  const bool number_name = name == "n" || is_listed("|no|nr|num|number|index|", name.substr(name.rfind(' ') + 1));
  if (values.consecutive) return count_name || number_name ? kind : RowPosition::kPossibleCounter;
  return count_name && rises && values.distinct ? kind : RowPosition::kNone;
}

}  // namespace

Steps steps_of(const TableColumn& column) {
  Steps steps;
  for (std::size_t row = 1; row < std::min(column.cells.size(), kEnoughRows); ++row) {
    const double step = column.cells[row] - column.cells[row - 1];
    if (std::isnan(step)) continue;
    ++steps.count;
    steps.up += step > 0 ? 1 : 0;
    steps.down += step < 0 ? 1 : 0;
    steps.by_one += std::abs(step) == 1 ? 1 : 0;
  }
  return steps;
}

RowPosition row_position(const TableColumn& column) {
  const Steps steps = steps_of(column);
  return is_clock(column, steps) ? RowPosition::kClock : counter_kind(column, steps);
}

}  // namespace mlptrain
