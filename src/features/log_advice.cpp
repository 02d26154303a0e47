#include "features/log_advice.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "core/setting.hpp"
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
