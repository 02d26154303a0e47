#include "features/column_fit.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <map>
#include <set>
#include <unordered_map>
#include <utility>

#include "table/words.hpp"

namespace mlptrain {
namespace {

struct Level {
  std::string text;
  double rows = 0;
};

// Enough rows to learn an input of their own from.
bool is_common(double count, std::size_t rows) {
  const double share = count / static_cast<double>(rows);
  return (count >= 5 && share >= 0.005) || (count >= 2 && share >= 0.1);
}

void add_level(Column& column, const Level& level, std::size_t rows) {
  const double share = level.rows / static_cast<double>(rows);
  column.levels.push_back(level.text);
  column.scaling.push_back({share, share < 1 ? std::sqrt(share * (1 - share)) : 1});
}

// Of the cells that pass the test. They are sorted, so that neither the order of the rows nor a level's spelling
// changes the model.
template <class Test>
std::map<std::string, Level> count_levels(const TableColumn& source, std::span<const RowIndex> rows, bool exact,
                                          const Test& is_level) {
  std::map<std::string, Level> levels;
  std::unordered_map<std::uint64_t, Level*> level_of_cell;
  for (const RowIndex row : rows) {
    const double cell = source.cells[row];
    if (!is_level(cell)) continue;
    Level*& level = level_of_cell[std::bit_cast<std::uint64_t>(cell)];
    if (level == nullptr) {
      const std::string text = level_text(source, cell);
      level = &levels.try_emplace(exact ? text : normalized(text), Level{text}).first->second;
    }
    ++level->rows;
  }
  return levels;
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

// "Off" is no number, but it says more than a gap does.
void add_states(Column& column, const TableColumn& source, std::span<const RowIndex> rows) {
  if (source.seen(CellKind::kStatus).count == 0) return;
  const auto is_status = [&](double cell) {
    return std::isnan(cell) && source.words[word_of(cell)].kind == CellKind::kStatus;
  };
  for (const auto& [key, level] : count_levels(source, rows, false, is_status)) {
    if (column.levels.size() < kMaxLevels && is_state(key) && is_common(level.rows, rows.size())) {
      add_level(column, level, rows.size());
    }
  }
}

std::optional<Column> fit_levels(const TableColumn& source, std::span<const RowIndex> rows,
                                 const SchemaOptions& options) {
  const bool exact = options.exact_levels;
  const auto is_level = [&](double cell) { return !is_missing_level(source, cell, exact); };
  std::vector<Level> levels;
  Level missing = {std::string(missing_level(exact)), static_cast<double>(rows.size())};
  for (auto& [key, level] : count_levels(source, rows, exact, is_level)) {
    missing.rows -= level.rows;
    levels.push_back(std::move(level));
  }
  if (levels.empty()) return std::nullopt;
  auto fill = std::ranges::max_element(levels, {}, &Level::rows);
  if (options.rules == ColumnRules::kCurrent && levels.size() < kMaxLevels && is_common(missing.rows, rows.size()) &&
      is_common(fill->rows, rows.size())) {
    fill = levels.insert(levels.end(), missing);
  } else {
    fill->rows += missing.rows;
  }
  Column column;
  column.fill = static_cast<double>(fill - levels.begin());
  column.max = static_cast<double>(levels.size() - 1);
  for (const Level& level : levels) add_level(column, level, rows.size());
  return column;
}

Column named(Column column, const TableColumn& source, ColumnType type, bool standardize) {
  column.name = source.name;
  column.kind = type == ColumnType::kCategory  ? ColumnKind::kCategory
                : type == ColumnType::kBoolean ? ColumnKind::kBoolean
                                               : ColumnKind::kNumber;
  if (!standardize) std::ranges::fill(column.scaling, Scaling());
  return column;
}

}  // namespace

std::optional<Column> fit_feature(const TableColumn& source, ColumnType type, std::span<const RowIndex> rows,
                                  const SchemaOptions& options) {
  const bool category = type == ColumnType::kCategory;
  std::optional<Column> column = category ? fit_levels(source, rows, options) : fit_numbers(source, rows);
  if (!column) return column;
  if (!category && options.rules == ColumnRules::kCurrent) add_states(*column, source, rows);
  return named(std::move(*column), source, type, options.standardize);
}

Column fit_target(const TableColumn& source, std::span<const RowIndex> rows, const SchemaOptions& options) {
  return named(fit_numbers(source, rows).value(), source, type_of(source), options.standardize);
}

bool is_constant(const Column& column, const TableColumn& source, ColumnRules rules) {
  constexpr double kDoubleRoundOff = 1e-13;  // Also that of 15 printed digits.
  constexpr double kFloatStep = std::numeric_limits<float>::epsilon();
  constexpr std::size_t kMaxFloatValues = 5;
  if (column.kind != ColumnKind::kCategory && !column.levels.empty()) return false;
  if (column.min == column.max) return true;
  if (column.kind != ColumnKind::kNumber || rules == ColumnRules::kFirstRelease) return false;
  const double range = (column.max - column.min) / std::max(std::abs(column.min), std::abs(column.max));
  if (range > 4 * kFloatStep || all_whole(source)) return false;
  if (range <= kDoubleRoundOff) return true;
  // A few neighbouring float32 values. A small signal on a large offset has finer steps, or more of them.
  std::set<double> values;
  return range >= kFloatStep / 4 && all_numbers(source, [&](double value) {
           values.insert(value);
           return values.size() <= kMaxFloatValues;
         });
}

std::vector<std::string> merged_spellings(const Column& column, const TableColumn& source) {
  if (column.kind != ColumnKind::kCategory) return {};
  std::map<std::string, std::vector<std::string>> spellings;
  const std::string missing_key = normalized(missing_level(false));
  for (const Word& word : std::span(source.words).subspan(1)) {
    if (word.kind == CellKind::kBoolean) continue;
    spellings[word.kind == CellKind::kMissing ? missing_key : normalized(word.text)].push_back(quote(word.text));
  }
  // "NA" beside empty cells may well be a level.
  for (std::size_t row = 0; spellings.contains(missing_key) && row < source.cells.size(); ++row) {
    if (!is_missing_level(source, source.cells[row], true)) continue;
    spellings[missing_key].emplace_back("a missing cell");
    break;
  }
  std::vector<std::string> merged;
  for (const auto& [key, texts] : spellings) {
    if (texts.size() > 1) merged.push_back(fmt::format("{} and {} in {}", texts[0], texts[1], source.name));
  }
  return merged;
}

}  // namespace mlptrain
