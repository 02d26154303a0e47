#include "data/column_type.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <map>
#include <set>
#include <unordered_map>
#include <unordered_set>

#include "data/words.hpp"
#include "mlptrain/error.hpp"

namespace mlptrain {
namespace {

bool is_missing_level(const TableColumn& column, double cell) {
  return std::isnan(cell) && column.words[word_of(cell)].kind == CellKind::kMissing;
}

template <class Test>
bool all_numbers(const TableColumn& column, const Test& test) {
  for (std::size_t row = 0; row < column.cells.size(); ++row) {
    if (!std::isnan(column.cells[row]) && !test(column.cells[row])) return false;
  }
  return true;
}

bool is_whole(double value) { return value == std::floor(value); }

// Stops counting just after kMaxLevels.
std::int64_t count_levels(const TableColumn& column) {
  if (column.too_many_words) return kMaxLevels + 1;
  std::unordered_set<std::uint64_t> cells;
  std::set<std::string> levels;
  for (std::size_t row = 0; row < column.cells.size() && levels.size() <= kMaxLevels; ++row) {
    const double cell = column.cells[row];
    if (is_missing_level(column, cell) || !cells.insert(std::bit_cast<std::uint64_t>(cell)).second) continue;
    levels.insert(fold(level_text(column, cell)));
  }
  return std::ssize(levels);
}

// How the numbers change from each row to the next.
struct Steps {
  double count = 0, up = 0, down = 0, by_one = 0;

  [[nodiscard]] bool one_way() const { return std::min(up, down) <= 0.05 * std::max(up, down) && up + down > 0; }
};

Steps steps_of(const TableColumn& column) {
  constexpr std::size_t kEnoughRows = 20'000;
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

bool is_clock(const TableColumn& column, const Steps& steps) {
  const std::string folded = fold(column.name);
  const std::string_view name = trim(std::string_view(folded).substr(0, folded.find_first_of("([")));
  if (is_listed("|timestamp|time stamp|datetime|date time|date/time|date|datum|unix time|unixtime|", name)) return true;
  const bool time_name = is_listed("|time|ts|x value|epoch|seconds|millis|zeit|t s|t ms|", name) ||
                         name.starts_with("time ") || name.starts_with("timestamp") || name.starts_with("elapsed") ||
                         (name == "t" && column.name.starts_with('t'));  // T is a temperature.
  if (time_name) return steps.one_way();
  const auto is_unix_time = [](double value) {
    return (value > 1.2e9 && value < 2.2e9) || (value > 1.2e12 && value < 2.2e12);  // In seconds or milliseconds.
  };
  return steps.count >= 20 && steps.down == 0 && 2 * steps.up > steps.count && all_numbers(column, is_unix_time);
}

// Any column that counts by one; with a counter's name, one with gaps or restarts; a data frame's index in any order.
bool is_counter(const TableColumn& column, const Steps& steps) {
  const std::string name = fold(column.name);
  const bool index = column.blank_name || name.starts_with("unnamed: ") || is_listed("|#|row|row id|rowid|", name);
  const bool named =
      is_listed("|index|idx|id|record|rec|num|number|no|nr|n|sample|scan|seq|sequence|line|counter|", name);
  const double moves = named ? steps.up + steps.down : steps.by_one;
  const bool counts = steps.count >= 4 && steps.one_way() && moves >= 0.9 * steps.count;
  return (index || counts) && all_numbers(column, is_whole);
}

[[noreturn]] void refuse_cell(const Table& table, const TableColumn& column, const CellStats& cell,
                              std::string_view message) {
  throw InputError(fmt::format("{}:{}: column {}: {}", table.name, cell.line, quote(column.name), message));
}

std::string fault_message(CellKind kind, const std::string& found) {
  if (kind == CellKind::kEitherMark) {
    return fmt::format(
        "cannot tell whether the mark in {} is a decimal mark or separates thousands. Name the decimal "
        "mark with --decimal . or --decimal ,",
        found);
  }
  const std::string_view remedy =
      kind == CellKind::kOtherMark ? "Its decimal mark is not the one used before it; see --decimal"
      : kind == CellKind::kQuantity
          ? "Write plain numbers, without units or brackets. Training can leave the column out with --ignore"
          : "If that marks a missing value, name it with --na. Training can leave the column out with --ignore";
  return fmt::format("expected a number, found {}. {}", found, remedy);
}

// The kind among these that comes first in the file.
std::optional<CellKind> earliest(const TableColumn& column, const std::vector<CellKind>& kinds) {
  std::optional<CellKind> first;
  for (const CellKind kind : kinds) {
    if (column.seen(kind).count > 0 && (!first || column.seen(kind).line < column.seen(*first).line)) first = kind;
  }
  return first;
}

std::optional<Column> fit_numbers(const TableColumn& source, std::span<const RowIndex> rows) {
  Column column;
  column.min = HUGE_VAL;
  column.max = -HUGE_VAL;
  for (const RowIndex row : rows) {  // A missing cell fails both comparisons.
    const double value = source.cells[row];
    column.min = value < column.min ? value : column.min;
    column.max = value > column.max ? value : column.max;
  }
  if (column.min > column.max) return std::nullopt;
  column.fill = column.min;
  double deviation = 0;
  // The sums are of positions within the range, so that neither a value's size nor its offset costs digits.
  if (const double half_range = column.max / 2 - column.min / 2; half_range > 0) {
    double count = 0, sum = 0, squares = 0;
    for (const RowIndex row : rows) {
      const double position = (source.cells[row] / 2 - column.min / 2) / half_range;
      if (std::isnan(position)) continue;
      ++count;
      sum += position;
      squares += position * position;
    }
    const double mean = sum / count;
    column.fill = std::clamp(2 * (column.min / 2 + mean * half_range), column.min, column.max);
    deviation = 2 * std::sqrt(squares / count - mean * mean) * half_range;
  }
  column.scaling = {{column.fill, deviation > 0 && std::isfinite(deviation) ? deviation : 1}};
  return column;
}

// The levels are sorted, so that neither the order of the rows nor a level's spelling changes the model.
std::optional<Column> fit_levels(const TableColumn& source, std::span<const RowIndex> rows) {
  struct Level {
    std::string text;
    double rows = 0;
  };
  std::map<std::string, Level> levels;
  std::unordered_map<std::uint64_t, Level*> level_of_cell;
  double missing = 0;
  for (const RowIndex row : rows) {
    const double cell = source.cells[row];
    if (is_missing_level(source, cell)) {
      ++missing;
      continue;
    }
    Level*& level = level_of_cell[std::bit_cast<std::uint64_t>(cell)];
    if (level == nullptr) {
      const std::string text = level_text(source, cell);
      level = &levels.try_emplace(fold(text), Level{text}).first->second;
    }
    ++level->rows;
  }
  if (levels.empty()) return std::nullopt;
  Column column;
  const auto commonest = std::ranges::max_element(levels, {}, [](const auto& level) { return level.second.rows; });
  commonest->second.rows += missing;
  column.fill = static_cast<double>(std::distance(levels.begin(), commonest));
  column.max = static_cast<double>(levels.size() - 1);
  for (const auto& [key, level] : levels) {
    const double share = level.rows / static_cast<double>(rows.size());
    column.levels.push_back(level.text);
    column.scaling.push_back({share, share < 1 ? std::sqrt(share * (1 - share)) : 1});
  }
  return column;
}

}  // namespace

ColumnType type_of(const TableColumn& column) {
  const auto count = [&](auto... kinds) { return (column.seen(kinds).count + ...); };
  const std::int64_t numbers =
      count(CellKind::kNumber, CellKind::kBoolean, CellKind::kOtherMark, CellKind::kEitherMark);
  const std::int64_t words = count(CellKind::kText, CellKind::kQuantity, CellKind::kTime);
  const std::int64_t filled = numbers + words + count(CellKind::kStatus);
  if (filled == 0) return ColumnType::kEmpty;
  if (2 * count(CellKind::kTime) > numbers + words) return ColumnType::kTimestamp;
  if (numbers > 0 && numbers >= words) {
    // Gears 1, 2, 3 and R are levels; a stray word among readings is a fault.
    if (words >= 5 && 10 * words >= filled && all_numbers(column, is_whole) && count_levels(column) <= kMaxLevels) {
      return ColumnType::kCategory;
    }
    const bool binary = count(CellKind::kBoolean) > 0 && all_numbers(column, [](double v) { return v == 0 || v == 1; });
    return binary ? ColumnType::kBoolean : ColumnType::kNumber;
  }
  const std::int64_t levels = count_levels(column);
  const bool few = levels <= kMaxLevels;
  // Readings with a unit beside each must not be dropped as text, or be taken for levels.
  if (2 * count(CellKind::kQuantity) > words && !(few && 8 * levels <= filled)) return ColumnType::kNumber;
  const bool repeats = filled < 8 || 5 * levels <= 4 * filled;
  return few && repeats ? ColumnType::kCategory : ColumnType::kFreeText;
}

std::string_view name_of(ColumnType type) {
  constexpr std::array<std::string_view, 6> kNames = {"number", "boolean", "text", "empty", "timestamp", "free text"};
  return kNames.at(static_cast<std::size_t>(type));
}

std::optional<std::string_view> position_kind(const TableColumn& column) {
  const Steps steps = steps_of(column);
  if (is_clock(column, steps)) return name_of(ColumnType::kTimestamp);
  if (is_counter(column, steps)) return "row counter";
  return std::nullopt;
}

void require_numbers(const Table& table, const TableColumn& column, bool allow_booleans) {
  std::vector faults = {CellKind::kText, CellKind::kTime, CellKind::kQuantity, CellKind::kOtherMark,
                        CellKind::kEitherMark};
  if (!allow_booleans) faults.push_back(CellKind::kBoolean);
  if (const std::optional<CellKind> kind = earliest(column, faults)) {
    refuse_cell(table, column, column.seen(*kind), fault_message(*kind, quote(column.seen(*kind).text)));
  }
}

void require_no_missing(const Table& table, const TableColumn& column, ColumnKind kind) {
  std::vector kinds = {CellKind::kMissing};
  if (kind != ColumnKind::kCategory) kinds.push_back(CellKind::kStatus);
  if (const std::optional<CellKind> first = earliest(column, kinds)) {
    const CellStats& cell = column.seen(*first);
    refuse_cell(table, column, cell,
                fmt::format("the value is missing ({}), and --strict is given",
                            cell.text.empty() ? "the cell is empty" : "found " + quote(cell.text)));
  }
}

std::optional<Column> fit_column(const TableColumn& source, ColumnType type, std::span<const RowIndex> rows,
                                 bool standardize) {
  std::optional<Column> column = type == ColumnType::kCategory ? fit_levels(source, rows) : fit_numbers(source, rows);
  if (!column) return column;
  column->name = source.name;
  column->kind = type == ColumnType::kCategory  ? ColumnKind::kCategory
                 : type == ColumnType::kBoolean ? ColumnKind::kBoolean
                                                : ColumnKind::kNumber;
  if (!standardize) std::ranges::fill(column->scaling, Scaling());
  return column;
}

std::string level_text(const TableColumn& column, double cell) {
  return std::isnan(cell) ? column.words[word_of(cell)].text : fmt::format("{}", cell);
}

}  // namespace mlptrain
