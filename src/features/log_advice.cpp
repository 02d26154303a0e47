#include "features/log_advice.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <set>
#include <unordered_set>

#include "core/setting.hpp"
#include "table/column_type.hpp"
#include "table/words.hpp"

namespace mlptrain {
namespace {

constexpr std::int64_t kLongRun = 10;

bool is_gap(const TableColumn& column, double cell) { return is_missing_level(column, cell, false); }

// An ID is text or a whole number.
bool may_be_id(double cell) { return std::isnan(cell) || cell == std::floor(cell); }

bool has_one_run_for_each_value(const TableColumn& column) {
  const auto rows = static_cast<std::int64_t>(column.cells.size());
  std::unordered_set<std::uint64_t> seen;
  std::uint64_t current = 0;
  std::int64_t filled = 0;
  for (std::int64_t row = 0; row < rows; ++row) {
    const double cell = column.cells[row];
    if (is_gap(column, cell)) continue;
    if (filled++ > 0 && std::bit_cast<std::uint64_t>(cell) == current) continue;
    current = std::bit_cast<std::uint64_t>(cell);
    if (!may_be_id(cell) || !seen.insert(current).second || kLongRun * std::ssize(seen) > rows) return false;
  }
  // A number that changes once is more likely a setting.
  const std::size_t least = column.seen(CellKind::kText).count > 0 ? 2 : 3;
  return seen.size() >= least && filled >= kLongRun * std::ssize(seen) && column.seen(CellKind::kTime).count == 0;
}

}  // namespace

std::vector<std::string> session_columns(const Table& table, std::size_t targets) {
  std::vector<std::string> names;
  for (const TableColumn& column : std::span(table.columns).first(table.columns.size() - targets)) {
    if (has_one_run_for_each_value(column)) names.push_back(column.name);
  }
  return names;
}

std::vector<std::string> columns_unseen_in(const Table& test, const Table& train, const Schema& schema) {
  std::vector<std::string> names;
  for (std::size_t i = 0; i < schema.features.size(); ++i) {
    // Gives a column's levels, or none if they are too many or one of them cannot be an ID.
    const auto levels_of = [](const TableColumn& column) {
      std::unordered_set<std::uint64_t> cells;
      std::set<std::string> levels;
      for (std::size_t row = 0; row < column.cells.size(); ++row) {
        const double cell = column.cells[row];
        if (is_gap(column, cell) || !cells.insert(std::bit_cast<std::uint64_t>(cell)).second) continue;
        if (!may_be_id(cell) || 2 * cells.size() > column.cells.size()) return std::set<std::string>();
        levels.insert(normalized(level_text(column, cell)));
      }
      return levels;
    };
    const std::set<std::string> tested = levels_of(test.columns[i]);
    const std::set<std::string> trained = tested.empty() ? tested : levels_of(train.columns[i]);
    const auto known = std::ranges::count_if(tested, [&](const std::string& level) { return trained.contains(level); });
    if (!trained.empty() && kLongRun * std::ssize(trained) <= train.rows && 4 * known < std::ssize(tested)) {
      names.push_back(schema.features[i].name);
    }
  }
  return names;
}

void warn_of_sessions(std::vector<std::string> columns, DataNotes& notes) {
  std::set<std::string> seen;
  std::erase_if(columns, [&](const std::string& name) { return !seen.insert(name).second; });
  if (columns.empty()) return;
  notes.warnings.push_back(
      fmt::format("Looks like a session or a unit: {}. If it is one, name it with {}, so that it is no feature and its "
                  "rows stay on one side of every split.",
                  listed(columns), setting("group")));
}

void warn_of_shared_groups(const std::vector<std::string>& trained, const std::vector<std::string>& held_out,
                           const std::string& source, DataNotes& notes) {
  const std::set<std::string> known(trained.begin(), trained.end());
  std::vector<std::string> shared = held_out;
  std::erase_if(shared, [&](const std::string& name) { return !known.contains(name); });
  if (shared.empty()) return;
  notes.warnings.push_back(fmt::format(
      "{} has groups with the names of training groups: {}. If they are the same, its score is not that of new ones.",
      source, listed(shared)));
}

double check_sampling(const Table& table, const KeyColumns& keys, TimeKind kind, DataNotes& notes) {
  constexpr double kUneven = 1.5, kShareOfSteps = 0.05, kLongGap = 100;
  const RowKeys& rows = table.keys;
  std::vector<double> steps;
  for (std::size_t place = 1; place < rows.times.size(); ++place) {
    const RowIndex row = rows.row_at(place), before = rows.row_at(place - 1);
    const double step = rows.times[row] - rows.times[before];
    if (rows.group_of(row) == rows.group_of(before) && std::isfinite(step)) steps.push_back(step);
  }
  if (steps.empty()) return 0;
  const auto middle = steps.begin() + std::ssize(steps) / 2;
  std::ranges::nth_element(steps, middle);
  const double median = *middle;
  const auto differs = [&](double step) { return step > kUneven * median || kUneven * step < median; };
  const double share = static_cast<double>(std::ranges::count_if(steps, differs)) / static_cast<double>(steps.size());
  const auto [shortest, longest] = std::ranges::minmax(steps);
  if (keys.interval > 0 && differs(keys.interval)) {
    notes.warnings.push_back(
        fmt::format("The rows of {} are {} apart, but those trained on were {} apart. History counts rows, so it will "
                    "mislead the model.",
                    table.name, interval_text(median, kind), interval_text(keys.interval, kind)));
  } else if (share > kShareOfSteps) {
    notes.warnings.push_back(fmt::format(
        "The sampling is uneven: rows are usually {} apart, but {:.0f}% of the steps are far from that, between {} and "
        "{}. History counts rows, so a span covers more time in some places than in others.",
        interval_text(median, kind), 100 * share, interval_text(shortest, kind), interval_text(longest, kind)));
  } else if (longest > kLongGap * median && median > 0) {
    notes.warnings.push_back(
        fmt::format("The sampling is uneven: rows are usually {} apart, but history runs on across gaps of up to {}. "
                    "If sessions start there, name them with {}.",
                    interval_text(median, kind), interval_text(longest, kind), setting("group")));
  }
  return median;
}

}  // namespace mlptrain
