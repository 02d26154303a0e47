#include "split/units.hpp"

#include <algorithm>
#include <cmath>
#include <set>
#include <unordered_map>
#include <unordered_set>

#include "table/column_type.hpp"

namespace mlptrain {
namespace {

// An ID is text or a whole number.
bool may_be_id(double cell) { return std::isnan(cell) || cell == std::floor(cell); }

bool is_too_common(std::size_t copies, std::size_t rows) {
  constexpr std::size_t kFewCopies = 10, kRowsPerCopy = 100;
  return copies > kFewCopies && copies * kRowsPerCopy > rows;
}

// `stays_apart` takes a row's place, and how many rows have its hash.
template <class Test>
Units units_by_hash(const std::vector<std::uint64_t>& hashes, const Test& stays_apart) {
  struct Unit {
    std::size_t rows = 0;
    std::int32_t number = -1;
  };
  std::unordered_map<std::uint64_t, Unit> by_hash;
  for (const std::uint64_t hash : hashes) ++by_hash[hash].rows;
  Units units(hashes.size());
  std::int32_t count = 0;
  for (std::size_t i = 0; i < hashes.size(); ++i) {
    Unit& unit = by_hash[hashes[i]];
    if (unit.number < 0 || stays_apart(i, unit.rows)) unit.number = count++;
    units[i] = unit.number;
  }
  return units;
}

// Sampling by the hash keeps or drops all copies of a row together.
double share_of_repeats(std::vector<std::uint64_t> hashes) {
  constexpr std::size_t kSampleRows = 4000;
  const std::size_t rows = hashes.size(), highest = UINT64_MAX / (rows / kSampleRows + 1);
  std::erase_if(hashes, [&](std::uint64_t hash) { return hash > highest; });
  std::ranges::sort(hashes);
  double repeats = 0, sampled = 0;
  for (auto first = hashes.begin(); first != hashes.end();) {
    const auto end = std::upper_bound(first, hashes.end(), *first);
    const auto copies = static_cast<std::size_t>(end - std::exchange(first, end));
    if (is_too_common(copies, rows)) continue;
    repeats += static_cast<double>(copies - 1);
    sampled += static_cast<double>(copies);
  }
  return sampled > 0 ? repeats / sampled : 0;
}

using Run = std::span<const std::pair<double, RowIndex>>;  // The sampled rows that share a value.

// Whether these features together have enough values to tell many IDs apart. A product's family alone has not.
bool tell_apart(const std::vector<const RankedColumn*>& features, const std::vector<Run>& runs) {
  std::set<std::vector<double>> combinations;
  for (const Run& run : runs) {
    std::vector<double> values(features.size());
    std::ranges::transform(features, values.begin(), [&](const RankedColumn* feature) {
      const double value = feature->value(run.front().second);
      return std::isnan(value) ? HUGE_VAL : value;
    });
    combinations.insert(std::move(values));
  }
  return 2 * combinations.size() > kMaxLevels;
}

// The controls have neighbouring values, so that a plain feature which the others follow smoothly is no ID.
bool are_near_copies(const std::vector<Run>& runs, const TableColumn& id, std::span<const RankedColumn> features) {
  // A column with few values is more often a plain category, so it takes stronger evidence.
  constexpr double kAlike = 0.5, kNearlyEqual = 0.85;
  constexpr std::size_t kMostPairs = 500;
  RowPairs partners, controls;
  const std::size_t longest = std::ranges::max(runs, {}, &Run::size).size();
  for (std::size_t i = 1; i < longest && partners.size() < kMostPairs; ++i) {
    for (std::size_t run = 0; run < runs.size() && partners.size() < kMostPairs; ++run) {
      if (i >= runs[run].size()) continue;
      const Run& beside = runs[run + 1 < runs.size() ? run + 1 : run - 1];
      partners.emplace_back(runs[run][i].second, runs[run][i - 1].second);
      controls.emplace_back(runs[run][i].second, beside[i % beside.size()].second);
    }
  }
  const bool has_many_values = runs.size() > kMaxLevels;
  Distances all;
  std::vector<const RankedColumn*> fixed;
  for (const RankedColumn& feature : features) {
    if (&feature.column() == &id) continue;
    const Distances own = feature.distances(partners, controls);
    const bool is_fixed = has_many_values && own.resemblance() > resemblance_limit(kNearlyEqual, partners.size());
    is_fixed ? fixed.push_back(&feature) : all += own;
  }
  // Features that are fixed for each of many IDs are enough for a network to know them by.
  if (tell_apart(fixed, runs)) return true;
  return all.resemblance() > resemblance_limit(has_many_values ? kAlike : kNearlyEqual, partners.size());
}

}  // namespace

Units units_by_columns(const ColumnList& columns, std::span<const RowIndex> rows, int threads) {
  return units_by_hash(row_hashes(columns, rows, {.threads = threads}), [&](std::size_t place, std::size_t /*rows*/) {
    return std::ranges::all_of(columns, [&](const TableColumn* column) {
      const double cell = column->cells[rows[place]];
      return !is_hashed_word(cell) && is_missing_level(*column, cell, false);
    });
  });
}

Units units_by_file(const Table& table, std::span<const RowIndex> rows) {
  std::vector<std::uint64_t> files(rows.size());
  std::ranges::transform(rows, files.begin(), [&](RowIndex row) {
    return std::ranges::upper_bound(table.later_files, row) - table.later_files.begin();
  });
  return units_by_hash(files, [](std::size_t, std::size_t) { return false; });
}

Units units_of_copies(const ColumnList& columns, std::span<const RowIndex> rows, int threads) {
  return units_by_hash(row_hashes(columns, rows, {.threads = threads}),
                       [&](std::size_t /*place*/, std::size_t copies) { return is_too_common(copies, rows.size()); });
}

bool are_enough(const Units& units) {
  constexpr std::size_t kLeastUnits = 5;
  std::vector<std::size_t> sizes(units.empty() ? 0 : std::ranges::max(units) + 1);
  for (const std::int32_t unit : units) ++sizes[unit];
  std::erase(sizes, 0);
  return sizes.size() >= kLeastUnits && 3 * std::ranges::max(sizes) <= units.size();
}

double share_of_copies(const ColumnList& columns, std::span<const RowIndex> rows, bool is_log, int threads) {
  std::vector<std::uint64_t> hashes = row_hashes(columns, rows, {.threads = threads});
  if (is_log) hashes.erase(std::ranges::unique(hashes).begin(), hashes.end());
  const double share = share_of_repeats(std::move(hashes));
  if (share == 0) return 0;
  return share > 2 * share_of_repeats(row_hashes(columns, rows, {.shifted = true, .threads = threads})) ? share : 0;
}

std::optional<IdEvidence> examine_id(const TableColumn& column, std::span<const RankedColumn> features,
                                     std::span<const RowIndex> sample, const TableColumn* in_test) {
  if (!std::ranges::all_of(sample, [&](RowIndex row) { return may_be_id(column.cells[row]); })) return std::nullopt;
  const RankedColumn ranked(column, sample);
  std::vector<std::pair<double, RowIndex>> by_value;
  for (const RowIndex row : sample) {
    if (const double value = ranked.value(row); !std::isnan(value)) by_value.emplace_back(value, row);
  }
  const auto value_of = [](const auto& each) { return each.first; };
  std::ranges::stable_sort(by_value, {}, value_of);
  std::vector<Run> runs;
  Units units;
  for (auto first = by_value.begin(); first != by_value.end();) {
    runs.emplace_back(first, std::ranges::upper_bound(first, by_value.end(), first->first, {}, value_of));
    units.insert(units.end(), runs.back().size(), static_cast<std::int32_t>(runs.size() - 1));
    first += std::ssize(runs.back());
  }
  if (2 * by_value.size() < sample.size() || runs.size() == by_value.size() || runs.size() < 3) return std::nullopt;

  IdEvidence evidence = {runs.size(), are_enough(units)};
  evidence.has_near_copies = evidence.are_enough && are_near_copies(runs, column, features);
  if (in_test == nullptr || 2 * runs.size() > by_value.size()) return evidence;
  const RankedColumn tested(*in_test, {});
  double known = 0, filled = 0;
  for (const std::size_t place : sample_places(in_test->cells.size())) {
    const double value = tested.value(static_cast<RowIndex>(place));
    if (std::isnan(value)) continue;
    ++filled;
    known += std::ranges::binary_search(by_value, value, {}, value_of) ? 1 : 0;
  }
  evidence.known_in_test = known / filled;
  return evidence;
}

double share_known_later(const TableColumn& column, std::span<const RowIndex> oldest_first) {
  const CellIdentity identity_of(column);
  const std::span<const RowIndex> latest = oldest_first.last(oldest_first.size() / 5);
  std::unordered_set<std::uint64_t> earlier;
  for (const RowIndex row : oldest_first.first(oldest_first.size() - latest.size()))
    earlier.insert(identity_of(column.cells[row]));
  const auto known =
      std::ranges::count_if(latest, [&](RowIndex row) { return earlier.contains(identity_of(column.cells[row])); });
  return static_cast<double>(known) / static_cast<double>(latest.size());
}

bool has_one_run_for_each_value(const TableColumn& column) {
  constexpr std::size_t kLongRun = 10;
  const CellIdentity identity_of(column);
  std::unordered_set<std::uint64_t> seen;
  std::uint64_t current = CellIdentity::kMissing;
  std::size_t filled = 0;
  for (std::size_t row = 0; row < column.cells.size(); ++row) {
    const std::uint64_t identity = identity_of(column.cells[row]);
    if (identity == CellIdentity::kMissing) continue;
    ++filled;
    if (std::exchange(current, identity) == identity) continue;
    if (!may_be_id(column.cells[row]) || !seen.insert(identity).second || kLongRun * seen.size() > column.cells.size())
      return false;
  }
  // A number that changes once is more likely a setting.
  const std::size_t least = column.seen(CellKind::kText).count > 0 ? 2 : 3;
  return seen.size() >= least && filled >= kLongRun * seen.size() && column.seen(CellKind::kTime).count == 0;
}

}  // namespace mlptrain
