#include "split/split.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <utility>

#include "core/random.hpp"
#include "mlptrain/error.hpp"
#include "table/words.hpp"
#include "table/workers.hpp"

namespace mlptrain {
namespace {

// These keep apart the permutations of one seed. Stored checkpoints and sweeps rely on them.
constexpr std::uint64_t kSplitOrder = 0, kFoldOrder = 1, kSampleOrder = 2;

struct Ranking {
  std::vector<std::int32_t> ranks;        // Of each row's unit, in the order in which units are held out.
  std::vector<std::int32_t> rows_before;  // For each rank, and one more.
};

// `recency` is of each unit, or empty.
std::vector<std::int32_t> rank_units(std::size_t count, std::span<const double> recency, const SplitOptions& options,
                                     std::uint64_t order, int threads) {
  std::vector<std::int32_t> ranks(count);
  if (options.kind == SplitKind::kRandom) {
    constexpr std::size_t kUnitsPerTask = 1 << 14;
    const Permutation shuffled(count, options.seed, RandomUse::kSplit, order);
    Workers(threads, std::ssize(ranks)).for_each(count / kUnitsPerTask + 1, [&](std::size_t task) {
      for (std::size_t i = task * kUnitsPerTask; i < std::min(count, (task + 1) * kUnitsPerTask); ++i)
        ranks[i] = static_cast<std::int32_t>(shuffled(i));
    });
    return ranks;
  }
  std::vector<std::int32_t> oldest_first(count);
  std::iota(oldest_first.begin(), oldest_first.end(), 0);
  if (!recency.empty()) std::ranges::stable_sort(oldest_first, {}, [&](std::int32_t unit) { return recency[unit]; });
  for (std::size_t i = 0; i < count; ++i) ranks[oldest_first[i]] = static_cast<std::int32_t>(count - 1 - i);
  return ranks;
}

Ranking rank_rows(std::span<const RowIndex> rows, const SplitKeys& keys, const SplitOptions& options,
                  std::uint64_t order, int threads) {
  std::vector<std::int32_t> units(rows.size());  // Numbered from 0, in the order of the groups' own numbers.
  std::iota(units.begin(), units.end(), 0);
  std::size_t count = rows.size();
  if (!keys.groups.empty()) {
    std::vector<std::int32_t> before(std::ranges::max(keys.groups) + 2);
    for (const RowIndex row : rows) before[keys.groups[row] + 1] = 1;
    std::partial_sum(before.begin(), before.end(), before.begin());
    std::ranges::transform(rows, units.begin(), [&](RowIndex row) { return before[keys.groups[row]]; });
    count = before.back();
  }
  std::vector<double> recency(options.kind == SplitKind::kTail ? count : 0, -HUGE_VAL);
  for (std::size_t i = 0; i < rows.size() && !recency.empty(); ++i) {
    recency[units[i]] = std::max(recency[units[i]], keys.recency.empty() ? rows[i] : keys.recency[rows[i]]);
  }
  const std::vector<std::int32_t> rank_of = rank_units(count, recency, options, order, threads);
  Ranking ranking = {std::move(units), std::vector<std::int32_t>(count + 1)};
  for (std::int32_t& unit : ranking.ranks) ++ranking.rows_before[(unit = rank_of[unit]) + 1];
  std::partial_sum(ranking.rows_before.begin(), ranking.rows_before.end(), ranking.rows_before.begin());
  return ranking;
}

// The rank from `least` to `most` that comes nearest to having `wanted` rows before it. `least` prevails.
std::int64_t nearest_rank(std::span<const std::int32_t> rows_before, std::int64_t wanted, std::int64_t least,
                          std::int64_t most) {
  std::int64_t rank = std::ranges::lower_bound(rows_before, wanted) - rows_before.begin();
  if (rank > 0 && wanted - rows_before[rank - 1] < rows_before[rank] - wanted) --rank;
  return std::max(least, std::min(rank, most));
}

}  // namespace

Split split_rows(std::int64_t rows, const SplitKeys& keys, const SplitOptions& options, int threads) {
  std::vector<RowIndex> all(rows);
  std::iota(all.begin(), all.end(), 0);
  return split_rows(all, keys, options, threads);
}

Split split_rows(std::span<const RowIndex> all, const SplitKeys& keys, const SplitOptions& options, int threads) {
  const std::int64_t rows = std::ssize(all);
  if (rows == 0) return {};
  const Ranking ranking = rank_rows(all, keys, options, kSplitOrder, threads);
  const std::int64_t units = std::ssize(ranking.rows_before) - 1;
  const auto end_of_share = [&](std::int64_t begin, double share) {
    if (share == 0 || begin >= units) return begin;
    const std::int64_t taken = ranking.rows_before[begin];
    const std::int64_t wanted = taken + std::llround(share * static_cast<double>(rows - taken));
    return nearest_rank(ranking.rows_before, wanted, begin + 1, keys.groups.empty() ? units : units - 1);
  };
  const std::int64_t test = end_of_share(0, options.test_fraction), calibration = end_of_share(test, options.calibrate);
  const std::int64_t val = end_of_share(calibration, options.val_fraction);
  Split split;
  if (val >= units) return split;
  split.train.reserve(rows - ranking.rows_before[val]);
  for (std::size_t i = 0; const RowIndex row : all) {
    const std::int32_t rank = ranking.ranks[i++];
    (rank < test          ? split.test
     : rank < calibration ? split.calibration
     : rank < val         ? split.val
                          : split.train)
        .push_back(row);
  }
  if (options.kind == SplitKind::kTail && keys.groups.empty() && !keys.recency.empty()) {
    std::ranges::stable_sort(split.train, {}, [&](RowIndex row) { return keys.recency[row]; });
  }
  return split;
}

FoldCutter::FoldCutter(const std::vector<RowIndex>& rows, const SplitKeys& keys, const SplitOptions& split)
    : rows_(rows), has_groups_(!keys.groups.empty()) {
  Ranking ranking = rank_rows(rows, keys, split, kFoldOrder, 1);
  ranks_ = std::move(ranking.ranks);
  rows_before_ = std::move(ranking.rows_before);
}

Fold FoldCutter::cut(std::int64_t begin, std::int64_t end) const {
  std::vector<RowIndex> chosen, others;
  chosen.reserve(rows_before_[end] - rows_before_[begin]);
  others.reserve(rows_.size() - chosen.capacity());
  for (std::size_t i = 0; i < rows_.size(); ++i)
    (ranks_[i] >= begin && ranks_[i] < end ? chosen : others).push_back(rows_[i]);
  return {make_row_list(std::move(chosen)), make_row_list(std::move(others))};
}

Fold FoldCutter::leading(double share) const {
  const std::int64_t wanted = std::llround(share * static_cast<double>(rows_.size()));
  return cut(0, nearest_rank(rows_before_, wanted, 1, has_groups_ && share < 1 ? units() - 1 : units()));
}

Fold FoldCutter::fold(int index, int count) const {
  if (count > units()) {
    throw InputError(fmt::format("{} folds are too many: the data has only {}", count,
                                 counted(units(), has_groups_ ? "training group" : "training row")));
  }
  std::int64_t begin = 0, end = 0;
  for (int i = 1; i <= index + 1; ++i) {
    begin = end;
    end = nearest_rank(rows_before_, std::ssize(rows_) * i / count, begin + 1, units() - (count - i));
  }
  return cut(begin, end);
}

std::vector<Fold> FoldCutter::folds(int count) const {
  std::vector<Fold> result(count);
  for (int i = 0; i < count; ++i) result[i] = fold(i, count);
  return result;
}

RowList sample_rows(const RowList& rows, std::int64_t count, std::uint64_t seed) {
  if (count >= std::ssize(*rows)) return rows;
  const Permutation shuffled(rows->size(), seed, RandomUse::kSplit, kSampleOrder);
  std::vector<RowIndex> sample(count);
  for (std::int64_t i = 0; i < count; ++i) sample[i] = (*rows)[shuffled(i)];
  return make_row_list(std::move(sample));
}

}  // namespace mlptrain
