#include "csv/key_columns.hpp"

#include <algorithm>
#include <cmath>

#include "mlptrain/error.hpp"
#include "table/column_builder.hpp"
#include "table/row_position.hpp"

namespace mlptrain {
namespace {

// The times of the layout's first rows in these columns, joined. None unless most can be read.
std::optional<Times> sample_times(const Layout& layout, const std::vector<std::size_t>& columns) {
  TextCells cells;
  for (const Record& row : layout.rows)
    cells.push_back(joined_cells(row.cell(columns.front()), columns.size() > 1 ? row.cell(columns.back()) : ""));
  Times times = parse_times(cells, std::nullopt, DateOrder::kUnknown, layout.decimal_comma ? ',' : '.', 1);
  std::erase_if(times.instants, [](double time) { return std::isnan(time); });
  return std::ssize(times.instants) > times.unreadable ? std::optional(std::move(times)) : std::nullopt;
}

bool is_clock(const Layout& layout, const ColumnNames& names, std::size_t column) {
  std::vector<std::string> cells;
  cells.reserve(layout.rows.size());
  for (const Record& row : layout.rows) cells.emplace_back(row.cell(column));
  for (std::string& cell : cells) {
    if (layout.decimal_comma && is_number(cell)) std::ranges::replace(cell, ',', '.');
  }
  const TableColumn sample = text_column(names[column], cells);
  const ColumnType type = type_of(sample);
  return type == ColumnType::kTimestamp ||
         (type == ColumnType::kNumber && row_position(sample, ColumnRules::kCurrent) == RowPosition::kClock);
}

}  // namespace

KeyColumns with_options(KeyColumns keys, const KeyOptions& options) {
  if (!options.group.empty() && options.group_by_file)
    throw InputError("--group and --group-by-file cannot both be given");
  if (options.time.size() > 2) throw InputError("--time: expected one column, or a date and a time of day");
  if (!options.group.empty() || options.group_by_file) {
    keys.group = options.group;
    keys.group_by_file = options.group_by_file;
  }
  if (!options.time.empty()) {
    keys.time = options.time;
    keys.time_was_found = false;
  }
  if (options.date_order != DateOrder::kUnknown) keys.date_order = options.date_order;
  return keys;
}

KeyPlaces find_keys(const ColumnNames& names, const KeyColumns& keys, const KeyOptions& options) {
  KeyPlaces places;
  if (!options.group.empty() || (!keys.group.empty() && names.has(keys.group))) {
    places.group = names.find({keys.group}, "--group names").front();
  }
  const bool present = std::ranges::all_of(keys.time, [&](const std::string& name) { return names.has(name); });
  if (present || (!options.time.empty() && options.time != std::vector<std::string>{"none"})) {
    places.time = names.find(keys.time, "--time names");
  }
  return places;
}

std::vector<std::size_t> find_timestamp(const Layout& layout, const ColumnNames& names,
                                        const std::vector<std::size_t>& except) {
  constexpr std::size_t kColumnsToSearch = 64;  // From each end.
  std::vector<std::size_t> clocks;
  for (std::size_t column = 0; column < names.size(); ++column) {
    if (std::min(column, names.size() - column) > kColumnsToSearch || std::ranges::count(except, column) > 0) continue;
    if (is_clock(layout, names, column)) clocks.push_back(column);
  }
  for (const std::size_t date : clocks) {
    const std::optional<Times> dates = sample_times(layout, {date});
    if (!dates || dates->format.kind != TimeKind::kDate) continue;
    const auto is_midnight = [](double time) { return std::fmod(time, kSecondsPerDay) == 0; };
    for (std::size_t i = 0; std::ranges::all_of(dates->instants, is_midnight) && i < clocks.size(); ++i) {
      const std::optional<Times> own = sample_times(layout, {clocks[i]}),
                                 both = sample_times(layout, {date, clocks[i]});
      if (clocks[i] != date && both && !(own && own->format.is_numeric)) return {date, clocks[i]};
    }
    return {date};
  }
  clocks.resize(std::min<std::size_t>(clocks.size(), 1));
  return clocks;
}

}  // namespace mlptrain
