#include "table/column_type.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <optional>
#include <set>
#include <unordered_set>

#include "core/setting.hpp"
#include "mlptrain/error.hpp"
#include "table/words.hpp"

namespace mlptrain {
namespace {

// Stops counting just after kMaxLevels.
std::int64_t count_levels(const TableColumn& column) {
  if (column.too_many_words) return kMaxLevels + 1;
  std::unordered_set<std::uint64_t> cells;
  std::set<std::string> levels;
  for (std::size_t row = 0; row < column.cells.size() && levels.size() <= kMaxLevels; ++row) {
    const double cell = column.cells[row];
    if (is_missing_level(column, cell, false) || !cells.insert(std::bit_cast<std::uint64_t>(cell)).second) continue;
    levels.insert(normalized(level_text(column, cell)));
  }
  return std::ssize(levels);
}

// A word or two, such as "idle", beside numbers that are too many or repeat too little to be levels.
bool has_readings(const TableColumn& column) {
  constexpr std::size_t kMaxWords = 3, kMinReadings = 5;
  std::set<std::string> words;
  for (const Word& word : column.words) {
    if (word.kind != CellKind::kMissing && word.kind != CellKind::kStatus) words.insert(normalized(word.text));
  }
  if (words.size() > kMaxWords || column.seen(CellKind::kNumber).count == 0) return false;
  std::unordered_set<double> values;
  const bool few = all_numbers(column, [&](double value) {
    values.insert(value);
    return values.size() + words.size() <= kMaxLevels;
  });
  return !few || (values.size() >= kMinReadings && 2 * std::ssize(values) > column.seen(CellKind::kNumber).count);
}

[[noreturn]] void refuse_cell(const Table& table, const TableColumn& column, const CellStats& cell,
                              std::string_view message) {
  throw InputError(fmt::format("{}:{}: column {}: {}", cell.file.empty() ? table.name : cell.file, cell.line,
                               quote(column.name), message));
}

std::string fault_message(CellKind kind, const std::string& found) {
  if (kind == CellKind::kEitherMark) {
    return fmt::format(
        "cannot tell whether the mark in {} is a decimal mark or separates thousands. Name the decimal "
        "mark with {} or {}",
        found, setting("decimal", "."), setting("decimal", ","));
  }
  const std::string ignore = ". Training can leave the column out with " + setting("ignore");
  const std::string remedy =
      kind == CellKind::kOtherMark  ? "Its decimal mark is not that of the other numbers; see " + setting("decimal")
      : kind == CellKind::kQuantity ? "Write plain numbers, without units or brackets" + ignore
                                    : "If that marks a missing value, name it with " + setting("na") + ignore;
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

}  // namespace

ColumnType type_of(const TableColumn& column) {
  const auto count = [&](auto... kinds) { return (column.seen(kinds).count + ...); };
  const std::int64_t numbers = count(CellKind::kNumber, CellKind::kBoolean);
  const std::int64_t words = count(CellKind::kText, CellKind::kQuantity, CellKind::kTime);
  const std::int64_t filled = numbers + words + count(CellKind::kStatus);
  if (filled == 0) return ColumnType::kEmpty;
  if (column.is_declared_category && !column.too_many_words) return ColumnType::kCategory;
  if (2 * count(CellKind::kTime) > numbers + words) return ColumnType::kTimestamp;
  if (numbers > 0 && numbers >= words) {
    // Gears 1, 2, 3 and R are levels; a stray word among readings is a fault.
    if (words >= 5 && 10 * words >= filled && all_whole(column) && count_levels(column) <= kMaxLevels) {
      return ColumnType::kCategory;
    }
    const bool binary = count(CellKind::kBoolean) > 0 && all_numbers(column, [](double v) { return v == 0 || v == 1; });
    return binary ? ColumnType::kBoolean : ColumnType::kNumber;
  }
  if (has_readings(column)) return ColumnType::kNumber;
  const std::int64_t levels = count_levels(column);
  const bool few = levels <= kMaxLevels;
  // Readings with a unit beside each must not be dropped as text, or be taken for levels.
  if (2 * count(CellKind::kQuantity) > words && !(few && 8 * levels <= filled)) return ColumnType::kNumber;
  const bool repeats = few ? filled < 8 || 5 * levels <= 4 * filled
                           : !column.too_many_words && 2 * (std::ssize(column.words) + numbers) <= filled;
  return repeats ? ColumnType::kCategory : ColumnType::kFreeText;
}

bool has_many_levels(const TableColumn& column) { return count_levels(column) > kMaxLevels; }

std::string_view name_of(ColumnType type) {
  constexpr std::array<std::string_view, 6> kNames = {"number", "boolean", "text", "empty", "timestamp", "free text"};
  return kNames.at(static_cast<std::size_t>(type));
}

void require_numbers(const Table& table, const TableColumn& column, bool allow_booleans) {
  std::vector faults = {CellKind::kText, CellKind::kTime, CellKind::kQuantity, CellKind::kOtherMark,
                        CellKind::kEitherMark};
  if (!allow_booleans) faults.push_back(CellKind::kBoolean);
  if (const std::optional<CellKind> kind = earliest(column, faults)) {
    refuse_cell(table, column, column.seen(*kind), fault_message(*kind, quote(column.seen(*kind).text)));
  }
}

void require_no_missing(const Table& table, const TableColumn& column, const std::vector<std::string>& levels,
                        bool is_category, bool exact_levels) {
  const auto is_filled = [&](double cell) {
    if (is_category) return is_missing_level(column, cell, exact_levels);
    const auto is_cell = [&](const std::string& level) {
      return normalized(level) == normalized(column.words[word_of(cell)].text);
    };
    return std::isnan(cell) && std::ranges::none_of(levels, is_cell);
  };
  std::size_t row = 0;
  while (!levels.empty() && row < column.cells.size() && !is_filled(column.cells[row])) ++row;
  if (row == column.cells.size()) return;
  std::vector kinds = {CellKind::kMissing};
  const bool only_states = std::ranges::all_of(std::span(column.words).subspan(1), [&](const Word& word) {
    return word.kind != CellKind::kStatus || !is_filled(word_cell(&word - column.words.data()));
  });
  if (!only_states) kinds.push_back(CellKind::kStatus);
  if (const std::optional<CellKind> first = earliest(column, kinds)) {
    const CellStats& cell = column.seen(*first);
    refuse_cell(table, column, cell,
                fmt::format("the value is missing ({}), and {} is given",
                            cell.text.empty() ? "the cell is empty" : "found " + quote(cell.text), setting("strict")));
  }
}

void refuse_value(const Table& table, std::string_view column, RowIndex row, double value) {
  throw InputError(
      fmt::format("{}: data row {}: column {}: {} is too large to compute with. If it marks a missing "
                  "value, name it with {}",
                  table.name, table.first_row + row + 1, quote(column), value, setting("na")));
}

bool is_missing_level(const TableColumn& column, double cell, bool exact_levels) {
  return std::isnan(cell) &&
         (exact_levels ? word_of(cell) == 0 : column.words[word_of(cell)].kind == CellKind::kMissing);
}

bool all_whole(const TableColumn& column) {
  return all_numbers(column, [](double value) { return value == std::floor(value); });
}

std::string level_text(const TableColumn& column, double cell) {
  return std::isnan(cell) ? column.words[word_of(cell)].text : fmt::format("{}", cell);
}

}  // namespace mlptrain
