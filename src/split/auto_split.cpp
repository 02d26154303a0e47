#include "split/auto_split.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "core/setting.hpp"
#include "mlptrain/error.hpp"
#include "split/row_order.hpp"
#include "table/words.hpp"

namespace mlptrain {
namespace {

constexpr std::size_t kMostFeatures = 64, kMostTargets = 16;  // More are not examined.

const TableColumn* find_column(const ColumnList& columns, const std::string& name) {
  auto found = std::ranges::find(columns, name, &TableColumn::name);
  if (found == columns.end()) {
    found =
        std::ranges::find(columns, normalized(name), [](const TableColumn* each) { return normalized(each->name); });
  }
  return found == columns.end() ? nullptr : *found;
}

ColumnList joined(ColumnList first, const ColumnList& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

ColumnList all_columns(const SplitTable& data) { return joined(joined(data.features, data.targets), data.others); }

double median_step(const std::vector<double>& ascending) {
  std::vector<double> steps(ascending.size() - 1);
  std::ranges::transform(std::span(ascending).subspan(1), ascending, steps.begin(), std::minus());
  std::ranges::nth_element(steps, steps.begin() + std::ssize(steps) / 2);
  return steps[steps.size() / 2];
}

// Whether the test rows were picked from among the training rows. Another machine's log of the same period has rows as
// dense as theirs, and is not.
bool is_interleaved(std::vector<double> trained, std::vector<double> tested) {
  constexpr double kLongGap = 10, kSparser = 1.5, kMostRows = 0.8;
  for (std::vector<double>* times : {&trained, &tested}) {
    std::erase_if(*times, [](double time) { return !std::isfinite(time); });
    std::ranges::sort(*times);
  }
  if (trained.size() < 2 || tested.size() < 2) return false;
  const double step = median_step(trained);
  const auto between = std::ranges::count_if(tested, [&](double time) {
    const auto next = std::ranges::lower_bound(trained, time);
    return next != trained.begin() && next != trained.end() && *next != time && *next - next[-1] <= kLongGap * step;
  });
  return static_cast<double>(between) >= kMostRows * static_cast<double>(tested.size()) &&
         median_step(tested) >= kSparser * step;
}

class Chooser {
 public:
  Chooser(const SplitTable& data, const SplitContext& context, SplitOptions options)
      : data_(data), context_(context), options_(std::move(options)) {
    for (const std::size_t place : sample_places(data.rows.size())) sample_.push_back(data.rows[place]);
    features_ = ranked_columns(data.features, kMostFeatures, sample_);
    possible_ids_ = data.others;
    for (const RankedColumn& feature : features_) possible_ids_.push_back(&feature.column());
    if (!context.peek_at_test) return;
    std::vector<std::string> names;
    for (const TableColumn* column : joined(possible_ids_, data.targets)) names.push_back(column->name);
    test_ = context.peek_at_test(names);
  }

  SplitOptions choose() && {
    options_.kind = SplitKind::kRandom;
    const std::string of_order = choose_kind();
    const std::string of_units = options_.together.empty() && data_.table.keys.groups.empty() ? choose_units() : "";
    options_.reason = of_units.empty() ? of_order : is_log() ? of_order + ", and " + of_units : of_units;
    return std::move(options_);
  }

 private:
  [[nodiscard]] bool is_log() const { return options_.kind == SplitKind::kTail; }

  [[nodiscard]] bool has_time() const {
    const std::vector<double>& times = data_.table.keys.times;
    return !context_.time_name.empty() && std::ranges::adjacent_find(times, std::not_equal_to()) != times.end();
  }

  // Both functions return their reason.
  std::string choose_kind() {
    const RowKeys& keys = data_.table.keys;
    if (!context_.has_history && context_.has_dates && test_ && is_interleaved(keys.times, test_->keys.times))
      return "the test rows lie between the training rows in time";
    options_.kind = SplitKind::kTail;
    if (has_time()) return fmt::format("the rows have a time in {}", quote(context_.time_name));
    if (context_.has_history) return "history makes each row depend on those before it";
    std::vector<RowIndex> in_order(data_.rows.begin(), data_.rows.end());
    if (!keys.groups.empty()) std::ranges::stable_sort(in_order, {}, [&](RowIndex row) { return keys.groups[row]; });
    const RowOrder order = examine_order(in_order, features_, ranked_columns(data_.targets, kMostTargets, sample_));
    if (!order.log_column.empty())
      return fmt::format("the rows resemble their neighbours in {}, as in a log", quote(order.log_column));
    options_.kind = SplitKind::kRandom;
    return order.sorted_by.empty()
               ? "the rows seem independent"
               : fmt::format("the rows seem independent, and only sorted by {}", listed(order.sorted_by));
  }

  std::string choose_units() {
    constexpr double kLeastShareOfCopies = 0.01;
    if (std::string reason = choose_id(); !reason.empty()) return reason;
    // With a time, the copies of a row are its neighbours anyway.
    const double copies = is_log() && has_time() ? 0
                                                 : share_of_copies(joined(data_.features, data_.targets), data_.rows,
                                                                   is_log(), data_.threads);
    if (copies >= kLeastShareOfCopies) {
      options_.together = {kIdenticalRows};
      return fmt::format("{:.0f}% of the rows repeat another", 100 * copies);
    }
    const bool has_files = is_log() && !data_.table.later_files.empty();
    if (has_files && are_enough(units_by_file(data_.table, data_.rows))) options_.together = {kWholeFiles};
    return "";
  }

  // Of several IDs, the one with the fewest values is the safest: a machine before its sessions.
  std::string choose_id() {
    constexpr double kMostlyNew = 0.1, kMostlyKnown = 0.75;
    const ColumnList in_test = test_ ? list_of(test_->columns) : ColumnList();
    std::string reason;
    std::size_t fewest = SIZE_MAX;
    std::vector<RowIndex> oldest_first = sample_;
    const std::vector<double>& times = data_.table.keys.times;
    std::ranges::sort(oldest_first, {}, [&](RowIndex row) { return std::pair(times.empty() ? 0 : times[row], row); });
    for (const TableColumn* column : possible_ids_) {
      // In a log, a reading in whole numbers also comes back in rows that are alike.
      const bool is_session = is_log() && has_one_run_for_each_value(*column);
      if (is_log() && !is_session && column->seen(CellKind::kText).count <= column->seen(CellKind::kNumber).count)
        continue;
      const std::optional<IdEvidence> id = examine_id(*column, features_, sample_, find_column(in_test, column->name));
      if (!id || id->values >= fewest || id->known_in_test > kMostlyKnown) continue;
      const bool is_new = id->known_in_test < kMostlyNew;
      // Values that keep coming back in a log, such as a product's grades, will be in the next recording too.
      if (!is_new && is_log() && !is_session && share_known_later(*column, oldest_first) > kMostlyKnown) continue;
      if (!is_new && !(is_session && id->are_enough) && !id->has_near_copies) continue;
      fewest = id->values;
      options_.together = {column->name};
      reason = is_new       ? "the test rows have other values of it"
               : is_session ? "each of its values is one run of rows"
                            : "rows that share a value of it are near copies";
    }
    return reason;
  }

  const SplitTable& data_;
  const SplitContext& context_;
  SplitOptions options_;
  std::vector<RowIndex> sample_;
  std::vector<RankedColumn> features_;
  ColumnList possible_ids_;
  std::optional<Table> test_;
};

}  // namespace

SplitOptions choose_split(const SplitTable& data, const SplitContext& context, SplitOptions options) {
  return Chooser(data, context, std::move(options)).choose();
}

bool is_log_only_in_file_order(const SplitTable& data) {
  const RowKeys& keys = data.table.keys;
  std::vector<RowIndex> sample, rows(data.rows.begin(), data.rows.end());
  for (const std::size_t place : sample_places(rows.size())) sample.push_back(rows[place]);
  const std::vector<RankedColumn> features = ranked_columns(data.features, kMostFeatures, sample),
                                  targets = ranked_columns(data.targets, kMostTargets, sample);
  std::ranges::stable_sort(rows, {}, [&](RowIndex row) { return keys.group_of(row); });
  if (examine_order(rows, features, targets).log_column.empty()) return false;
  std::ranges::stable_sort(rows, {}, [&](RowIndex row) { return std::pair(keys.group_of(row), keys.times[row]); });
  const RowOrder by_time = examine_order(rows, features, targets);
  return by_time.log_column.empty() && by_time.sorted_by.empty();
}

void find_compared_columns(const SplitTable& data, SplitOptions& options) {
  const ColumnList all = all_columns(data);
  options.compared.clear();
  if (options.keeps_copies_together()) {
    for (const TableColumn* column : joined(data.features, data.targets)) options.compared.push_back(column->name);
    return;
  }
  for (const std::string& name : options.together) {
    if (const TableColumn* column = find_column(all, name)) {
      options.compared.push_back(column->name);
    } else if (options.together != std::vector<std::string>{kWholeFiles}) {
      throw InputError(
          fmt::format("{} has no column {}, which {} names", data.table.name, quote(name), setting("together")));
    }
  }
}

Units units_of(const SplitTable& data, const SplitOptions& options) {
  if (options.together.empty()) return {};
  if (options.keeps_files_together()) return units_by_file(data.table, data.rows);
  const ColumnList all = all_columns(data);
  ColumnList compared;
  for (const std::string& name : options.compared) {
    if (const TableColumn* column = find_column(all, name)) compared.push_back(column);
  }
  return (options.keeps_copies_together() ? units_of_copies : units_by_columns)(compared, data.rows, data.threads);
}

std::string describe_split(const SplitOptions& options, bool has_groups) {
  const bool is_tail = options.kind == SplitKind::kTail;
  const bool has_units = !options.together.empty();
  const std::string units = has_groups                        ? "groups"
                            : !has_units                      ? "rows"
                            : options.keeps_copies_together() ? "rows, each with its copies"
                            : options.keeps_files_together()
                                ? "files"
                                : "values of " + listed(options.compared) + ", each with all its rows";
  const std::string otherwise =
      is_tail || has_units
          ? fmt::format("For independent {}, give {}", has_groups ? "groups" : "rows", setting("split", "random"))
      : has_groups
          ? fmt::format("For the latest, give {}", setting("split", "tail"))
          : fmt::format("For a log, give {}; for machines or sessions, {}", setting("split", "tail"), setting("group"));
  return fmt::format("Held out {} {}, since {}. {}.", is_tail ? "the latest" : "random", units, options.reason,
                     otherwise);
}

}  // namespace mlptrain
