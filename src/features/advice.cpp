#include "features/advice.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <atomic>
#include <cmath>
#include <iterator>
#include <map>
#include <unordered_map>

#include "core/setting.hpp"
#include "table/hash.hpp"
#include "table/words.hpp"
#include "table/workers.hpp"

namespace mlptrain {
namespace {

constexpr std::size_t kSampleRows = 20'000;
constexpr std::size_t kMinRows = 10;

struct Numbers {
  const TableColumn& source;
  const Column& fitted;
  std::vector<double> strays = {};  // Values that may be codes, and are left out of correlations.

  // A row's value as a share of the training range, so that no size of value overflows a sum of squares.
  [[nodiscard]] double position(RowIndex row) const {
    if (std::ranges::count(strays, source.cells[row]) > 0) return NAN;
    return (source.cells[row] - fitted.fill) / (fitted.max - fitted.min);
  }
};

// The numeric columns among `fitted`, which start at the table's column `first`.
std::vector<Numbers> numeric_columns(const Table& table, const std::vector<Column>& fitted, std::size_t first) {
  std::vector<Numbers> columns;
  for (std::size_t i = 0; i < fitted.size(); ++i) {
    if (fitted[i].kind != ColumnKind::kCategory) columns.push_back({table.columns[first + i], fitted[i]});
  }
  return columns;
}

// Correlates `a` with `b` over an even sample of the rows. NaN where either is constant.
double correlation(const Numbers& a, const Numbers& b, std::span<const RowIndex> rows) {
  double count = 0, sum_a = 0, sum_b = 0, sum_aa = 0, sum_bb = 0, sum_ab = 0;
  for (std::size_t i = 0; i < rows.size(); i += rows.size() / kSampleRows + 1) {
    const double x = a.position(rows[i]), y = b.position(rows[i]);
    if (std::isnan(x + y)) continue;
    ++count;
    sum_a += x;
    sum_b += y;
    sum_aa += x * x;
    sum_bb += y * y;
    sum_ab += x * y;
  }
  if (count < kMinRows) return NAN;
  return (count * sum_ab - sum_a * sum_b) /
         std::sqrt((count * sum_aa - sum_a * sum_a) * (count * sum_bb - sum_b * sum_b));
}

// A column's lowest or highest value.
struct Extreme {
  double value = 0;
  double gap = 0;          // The distance to the nearest other value.
  double inner_range = 0;  // The range of the values other than both extremes.

  [[nodiscard]] bool is_stray() const { return value != 0 && inner_range > 0 && gap > 50 * inner_range; }
  // This weaker sign is enough where other columns end at the same value, unless it is 0, as on any idle machine.
  [[nodiscard]] bool stands_apart() const { return value != 0 && inner_range > 0 && gap > 1.5 * inner_range; }
};

std::vector<Extreme> extremes_of(const Cells& cells, std::span<const RowIndex> rows) {
  double low = HUGE_VAL, next_low = HUGE_VAL, high = -HUGE_VAL, next_high = -HUGE_VAL;
  for (const RowIndex row : rows) {
    const double value = cells[row];
    if (value < next_low && value != low) {
      next_low = std::max(low, value);
      low = std::min(low, value);
    }
    if (value > next_high && value != high) {
      next_high = std::min(high, value);
      high = std::max(high, value);
    }
  }
  if (low >= high) return {};
  return {{low, next_low - low, next_high - next_low}, {high, high - next_high, next_high - next_low}};
}

void find_strays(std::span<Numbers> columns, std::span<const RowIndex> rows, Workers& workers) {
  std::vector<std::vector<Extreme>> extremes(columns.size());
  workers.for_each(columns.size(), [&](std::size_t i) { extremes[i] = extremes_of(columns[i].source.cells, rows); });
  std::map<double, int> ends, ends_apart;  // How many columns end at each value, and in how many it stands apart.
  for (const std::vector<Extreme>& own : extremes) {
    for (const Extreme& each : own) {
      ++ends[each.value];
      ends_apart[each.value] += each.stands_apart() ? 1 : 0;
    }
  }
  for (std::size_t i = 0; i < columns.size(); ++i) {
    for (const Extreme& each : extremes[i]) {
      if (each.is_stray() || (ends[each.value] > 1 && ends_apart[each.value] > 0))
        columns[i].strays.push_back(each.value);
    }
  }
}

}  // namespace

void warn_of_columns(const Table& table, const Schema& schema, std::span<const RowIndex> rows, int threads,
                     DataNotes& notes) {
  constexpr double kNearlyEqual = 0.98;
  constexpr std::size_t kMaxTargetsCompared = 16;
  std::vector<Numbers> columns = numeric_columns(table, schema.features, 0);
  const std::size_t first_target = columns.size();
  std::ranges::copy(numeric_columns(table, schema.targets, schema.features.size()), std::back_inserter(columns));
  const auto features = std::span(columns).first(first_target), targets = std::span(columns).subspan(first_target);
  Workers workers(threads, table.cells());
  find_strays(columns, rows, workers);
  std::vector<std::string> codes, sparse, constant, copies;
  for (const Numbers& column : columns) {
    const TableColumn& source = column.source;
    if (2 * (source.seen(CellKind::kMissing).count + source.seen(CellKind::kStatus).count) > table.rows)
      sparse.push_back(source.name);
    for (const double value : column.strays) {
      if (std::ranges::count(schema.not_na, value) > 0) continue;
      const auto count = std::ranges::count_if(rows, [&](RowIndex row) { return source.cells[row] == value; });
      codes.push_back(fmt::format("{} in {} ({})", value, source.name, counted(count, "cell")));
    }
  }
  for (const Numbers& target : targets) {
    if (target.fitted.min == target.fitted.max) constant.push_back(target.fitted.name);
  }
  for (const Numbers& target : std::span(targets).first(std::min(targets.size(), kMaxTargetsCompared))) {
    std::vector<double> r(features.size());
    workers.for_each(r.size(), [&](std::size_t i) { r[i] = correlation(features[i], target, rows); });
    for (std::size_t i = 0; i < r.size(); ++i) {
      if (std::abs(r[i]) >= kNearlyEqual)
        copies.push_back(
            fmt::format("{} (correlation {:.3f} with {})", features[i].fitted.name, r[i], target.fitted.name));
    }
  }
  const auto warn = [&](const std::vector<std::string>& items, std::string_view what, std::string_view remedy) {
    if (!items.empty()) notes.warnings.push_back(fmt::format("{}: {}.{}", what, listed(items), remedy));
  };
  warn(codes, "Far outside the rest of its column",
       " If that is a code for a missing value, name it with " + setting("na") + ".");
  warn(sparse, "More than half of the cells are missing", "");
  warn(constant, "The target is the same in every training row", "");
  warn(copies, "A feature nearly equals the target",
       " If it is not known when predicting, leave it out with " + setting("ignore") + ".");
}

void warn_of_repeats(const Dataset& data, std::span<const RowIndex> train, std::span<const RowIndex> test, int threads,
                     DataNotes& notes) {
  constexpr std::size_t kRowsPerTask = 1 << 14;
  constexpr double kShareToWarn = 0.02;
  const auto hash = [](const std::vector<float>& values, std::size_t width, RowIndex row) {
    return std::hash<std::string_view>()({reinterpret_cast<const char*>(&values[row * width]), width * sizeof(float)});
  };
  const auto hash_of = [&](RowIndex row) {
    return 31 * hash(data.x, data.inputs, row) + hash(data.y, data.outputs, row);
  };
  // A cheap first test, which spares most rows the hash of all their inputs.
  std::vector<bool> may_repeat(1 << 20);
  const auto bit_of = [&](RowIndex row) {
    const auto first_input = std::bit_cast<std::uint32_t>(data.x[static_cast<std::size_t>(row) * data.inputs]);
    return may_repeat.begin() +
           static_cast<std::ptrdiff_t>(mix(hash(data.y, data.outputs, row), first_input) % may_repeat.size());
  };
  std::unordered_map<std::size_t, std::atomic<std::int64_t>> rows_by_hash;  // Counts an even sample of test rows.
  std::int64_t sampled = 0;
  for (std::size_t i = 0; i < test.size(); i += test.size() / kSampleRows + 1, ++sampled) {
    ++rows_by_hash[hash_of(test[i])];
    *bit_of(test[i]) = true;
  }
  if (sampled == 0) return;
  std::atomic<std::int64_t> repeats = 0;
  Workers(threads, std::ssize(data.x)).for_each(train.size() / kRowsPerTask + 1, [&](std::size_t task) {
    for (std::size_t i = task * kRowsPerTask;
         i < std::min(train.size(), (task + 1) * kRowsPerTask) && repeats < sampled; ++i) {
      const auto found = *bit_of(train[i]) ? rows_by_hash.find(hash_of(train[i])) : rows_by_hash.end();
      if (found != rows_by_hash.end()) repeats += found->second.exchange(0);
    }
  });
  const double share = static_cast<double>(repeats) / static_cast<double>(sampled);
  if (repeats < 2 || share < kShareToWarn) return;
  notes.warnings.push_back(
      fmt::format("{:.0f}% of the test rows repeat a training row exactly, so the score flatters the model unless new "
                  "data repeats them too. Remove the duplicates, or test on another recording.",
                  100 * share));
}

}  // namespace mlptrain
