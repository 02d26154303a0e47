#include "features/log_advice.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "core/setting.hpp"
#include "features/log_tracker.hpp"
#include "mlptrain/error.hpp"
#include "split/units.hpp"
#include "table/words.hpp"

namespace mlptrain {

void warn_of_sessions(std::span<const TableColumn> features, DataNotes& notes) {
  std::vector<std::string> names;
  for (const TableColumn& column : features) {
    if (has_one_run_for_each_value(column)) names.push_back(column.name);
  }
  if (names.empty()) return;
  notes.warnings.push_back(
      fmt::format("Looks like a session or a unit: {}. If it is one, name it with {}, so that it is no feature and its "
                  "rows stay on one side of every split.",
                  listed(names), setting("group")));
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

Sampling::Sampling(const Table& table, TimeKind kind) {
  const RowKeys& keys = table.keys;
  for (std::size_t place = 1; place < keys.clock.size(); ++place) {
    const RowIndex row = keys.row_at(place), before = keys.row_at(place - 1);
    const double step = time_between(keys.clock[before], keys.clock[row], kind);
    if (keys.group_of(row) == keys.group_of(before) && step >= 0 && std::isfinite(step)) steps.push_back(step);
  }
  if (steps.empty()) return;
  const auto middle = steps.begin() + std::ssize(steps) / 2;
  std::ranges::nth_element(steps, middle);
  median = *middle;
}

bool Sampling::is_even() const {
  const auto differs = [&](double step) { return std::abs(step - median) > median / 4; };
  return 10 * std::ranges::count_if(steps, differs) <= std::ssize(steps);
}

double Sampling::common_gap() const {
  constexpr std::ptrdiff_t kStepsPerGap = 20;
  if (!(median > 0) || std::ssize(steps) < 2 * kStepsPerGap) return 0;
  std::vector<double> sorted = steps;
  const auto common = sorted.end() - 1 - std::ssize(sorted) / kStepsPerGap;
  std::ranges::nth_element(sorted, common);
  const double gap = *common / median;
  return gap > LogRules::kUneven && gap <= LogRules::kLeastGap ? gap : 0;
}

bool Sampling::differs_from(double interval) const {
  constexpr std::size_t kLeastSteps = 4;
  const auto differs = [&](double step) {
    return step > LogRules::kUneven * interval || (step > 0 && LogRules::kUneven * step < interval);
  };
  return interval > 0 && steps.size() >= kLeastSteps && 2 * std::ranges::count_if(steps, differs) > std::ssize(steps);
}

void require_even_steps(const Schema& schema, const Table& table, const Sampling& sampling) {
  if (LogRules(schema).longest_lag == 0 || !sampling.differs_from(schema.keys.interval)) return;
  const TimeKind kind = schema.keys.time_kind.value_or(TimeKind::kNumber);
  throw InputError(fmt::format(
      "the rows of {} cannot supply the lags, which need steps of {}: most of theirs are far from that (the median is "
      "{}). "
      "Resample them, or use {} instead of lags, which follows the clock; {} counts rows whatever their times",
      table.name, interval_text(schema.keys.interval, kind), interval_text(sampling.median, kind), setting("history"),
      setting("time", "none")));
}

void require_one_machine(const KeyColumns& keys, const Table& table) {
  constexpr std::ptrdiff_t kLeastSteps = 4;
  if (!keys.time_kind || !(keys.interval > 0)) return;
  const std::vector<double> steps = Sampling(table, *keys.time_kind).steps;
  const auto short_steps =
      std::ranges::count_if(steps, [&](double step) { return LogRules::kUneven * step < keys.interval; });
  if (short_steps < kLeastSteps || 3 * short_steps < std::ssize(steps)) return;
  throw InputError(
      fmt::format("{} has no column {}, and many of its rows are closer in time than the {} of one machine, so they "
                  "may be those of "
                  "several. Tell them apart with {}; for a single machine, give them all one group",
                  table.name, quote(keys.group), interval_text(keys.interval, *keys.time_kind), setting("group")));
}

}  // namespace mlptrain
