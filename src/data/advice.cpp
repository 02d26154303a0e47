#include "data/advice.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <iterator>
#include <optional>
#include <vector>

#include "core/setting.hpp"
#include "data/words.hpp"
#include "data/workers.hpp"

namespace mlptrain {
namespace {

constexpr std::size_t kSampleRows = 20'000;
constexpr std::size_t kMinRows = 10;

struct Numbers {
  const TableColumn& source;
  const Column& fitted;

  // Within the training range, so that no size of value overflows a sum of squares.
  [[nodiscard]] double position(RowIndex row) const {
    return (source.cells[row] - fitted.fill) / (fitted.max - fitted.min);
  }
};

// The numeric ones of `fitted`, which start at the table's column `first`.
std::vector<Numbers> numeric_columns(const Table& table, const std::vector<Column>& fitted, std::size_t first) {
  std::vector<Numbers> columns;
  for (std::size_t i = 0; i < fitted.size(); ++i) {
    if (fitted[i].kind != ColumnKind::kCategory) columns.push_back({table.columns[first + i], fitted[i]});
  }
  return columns;
}

// Of `a` with `b` as it is `lag` rows later, over an even sample of the rows. NaN where either is constant.
double correlation(const Numbers& a, const Numbers& b, std::span<const RowIndex> rows, std::size_t lag) {
  double count = 0, sum_a = 0, sum_b = 0, sum_aa = 0, sum_bb = 0, sum_ab = 0;
  for (std::size_t i = 0; i + lag < rows.size(); i += rows.size() / kSampleRows + 1) {
    const double x = a.position(rows[i]), y = b.position(rows[i + lag]);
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

// -999, 9999.9, -999.25, and the ends of the integer types.
bool looks_like_code(double value) {
  const std::string digits = fmt::format("{:.0f}", std::floor(std::abs(value)));
  return (digits.size() >= 2 && digits.find_first_not_of('9') == std::string::npos) || std::abs(value) >= 1e30 ||
         is_listed("|6999|7999|32767|32768|65535|2147483647|2147483648|4294967295|", digits);
}

// The lowest and the highest value, where a wide gap parts them from all the others.
std::vector<double> stray_values(const Cells& cells, std::span<const RowIndex> rows) {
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
  std::vector<double> strays;
  const double rest = next_high - next_low;
  const auto check = [&](double value, double gap) {
    if (looks_like_code(value) ? gap > rest && gap > std::abs(value) / 2 : rest > 0 && gap > 50 * rest) {
      strays.push_back(value);
    }
  };
  if (low < high) {
    check(low, next_low - low);
    check(high, high - next_high);
  }
  return strays;
}

void warn_of_cells(const TableColumn& column, std::span<const RowIndex> rows, std::span<const double> strays,
                   std::vector<std::string>& codes, std::vector<std::string>& sparse) {
  const std::int64_t missing = column.seen(CellKind::kMissing).count + column.seen(CellKind::kStatus).count;
  if (2 * missing > static_cast<std::int64_t>(column.cells.size())) sparse.push_back(column.name);
  for (const double value : strays) {
    const auto count = std::ranges::count_if(rows, [&](RowIndex row) { return column.cells[row] == value; });
    codes.push_back(fmt::format("{} in {} ({})", value, column.name, counted(count, "cell")));
  }
}

}  // namespace

void warn_of_columns(const Table& table, const Schema& schema, std::span<const RowIndex> rows, int threads,
                     DataNotes& notes) {
  constexpr double kNearlyEqual = 0.98;
  constexpr std::size_t kMaxTargetsCompared = 16;
  const std::vector<Numbers> features = numeric_columns(table, schema.features, 0);
  const std::vector<Numbers> targets = numeric_columns(table, schema.targets, schema.features.size());
  std::vector<std::string> codes, sparse, constant, copies;
  std::vector<Numbers> columns = features;
  std::ranges::copy(targets, std::back_inserter(columns));
  std::vector<std::vector<double>> strays(columns.size());
  Workers workers(threads, table.cells());
  workers.for_each(columns.size(), [&](std::size_t i) { strays[i] = stray_values(columns[i].source.cells, rows); });
  for (std::size_t i = 0; i < columns.size(); ++i) warn_of_cells(columns[i].source, rows, strays[i], codes, sparse);
  for (const Numbers& target : targets) {
    if (target.fitted.min == target.fitted.max) constant.push_back(target.fitted.name);
  }
  for (const Numbers& target : std::span(targets).first(std::min(targets.size(), kMaxTargetsCompared))) {
    std::vector<double> r(features.size());
    workers.for_each(r.size(), [&](std::size_t i) { r[i] = correlation(features[i], target, rows, 0); });
    for (std::size_t i = 0; i < r.size(); ++i) {
      if (std::abs(r[i]) >= kNearlyEqual) {
        copies.push_back(
            fmt::format("{} (correlation {:.3f} with {})", features[i].fitted.name, r[i], target.fitted.name));
      }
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

void warn_of_time_order(const Table& table, const Schema& schema, std::span<const RowIndex> rows, bool has_timestamp,
                        DataNotes& notes) {
  constexpr double kAlike = 0.5;
  constexpr std::size_t kEnoughRows = 30;
  if (rows.size() < kEnoughRows) return;
  const auto drifts = [&](const Numbers& column) { return correlation(column, column, rows, 1) > kAlike; };
  if (std::ranges::any_of(numeric_columns(table, schema.targets, schema.features.size()), drifts) ||
      (has_timestamp && std::ranges::any_of(numeric_columns(table, schema.features, 0), drifts))) {
    notes.warnings.emplace_back(
        "The rows seem to be in time order, each much like the one before, so a random split will flatter the score. " +
        setting("split", "tail") + " tests on the last rows instead.");
  }
}

}  // namespace mlptrain
