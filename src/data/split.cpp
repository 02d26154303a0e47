#include "data/split.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "core/random.hpp"
#include "data/workers.hpp"

namespace mlptrain {
namespace {

// These keep apart the permutations of one seed. Stored checkpoints and sweeps rely on them.
constexpr std::uint64_t kSplitOrder = 0, kFoldOrder = 1, kSampleOrder = 2;

// Gives each position below `count` its rank in the order in which rows are held out.
auto ranking(std::int64_t count, const SplitOptions& options, std::uint64_t order) {
  const Permutation shuffled(static_cast<std::uint32_t>(count), options.seed, RandomUse::kSplit, order);
  return
      [=](std::int64_t i) -> std::int64_t { return options.kind == SplitKind::kRandom ? shuffled(i) : count - 1 - i; };
}

}  // namespace

Split split_rows(std::int64_t rows, const SplitOptions& options, int threads) {
  const auto share_of = [](std::int64_t count, double share) -> std::int64_t {
    return share > 0 ? std::max(1LL, std::llround(share * static_cast<double>(count))) : 0;
  };
  const std::int64_t test = share_of(rows, options.test_fraction);
  const std::int64_t val = share_of(rows - test, options.val_fraction);
  Split split;
  if (test + val >= rows) return split;
  split.train.reserve(rows - test - val);
  split.val.reserve(val);
  split.test.reserve(test);
  const auto rank_of = ranking(rows, options, kSplitOrder);
  constexpr std::int64_t kRowsPerTask = 1 << 14;
  std::vector<std::uint8_t> sides(rows);
  Workers(threads, rows).for_each((rows + kRowsPerTask - 1) / kRowsPerTask, [&](std::size_t task) {
    const std::int64_t first = static_cast<std::int64_t>(task) * kRowsPerTask;
    for (std::int64_t row = first; row < std::min(rows, first + kRowsPerTask); ++row) {
      const std::int64_t rank = rank_of(row);
      sides[row] = (rank >= test ? 1 : 0) + (rank >= test + val ? 1 : 0);
    }
  });
  const std::array lists = {&split.test, &split.val, &split.train};
  for (RowIndex row = 0; row < rows; ++row) lists[sides[row]]->push_back(row);
  return split;
}

Fold make_fold(const std::vector<RowIndex>& rows, const SplitOptions& split, std::int64_t begin, std::int64_t end) {
  const std::int64_t count = std::ssize(rows);
  const auto rank_of = ranking(count, split, kFoldOrder);
  std::vector<RowIndex> chosen, others;
  chosen.reserve(end - begin);
  others.reserve(count - (end - begin));
  for (std::int64_t i = 0; i < count; ++i) {
    const std::int64_t rank = rank_of(i);
    (rank >= begin && rank < end ? chosen : others).push_back(rows[i]);
  }
  return {make_row_list(std::move(chosen)), make_row_list(std::move(others))};
}

std::vector<Fold> make_folds(const std::vector<RowIndex>& rows, const SplitOptions& split, int count) {
  std::vector<Fold> folds(count);
  for (int i = 0; i < count; ++i) {
    folds[i] = make_fold(rows, split, std::ssize(rows) * i / count, std::ssize(rows) * (i + 1) / count);
  }
  return folds;
}

RowList sample_rows(const RowList& rows, std::int64_t count, std::uint64_t seed) {
  if (count >= std::ssize(*rows)) return rows;
  const Permutation shuffled(rows->size(), seed, RandomUse::kSplit, kSampleOrder);
  std::vector<RowIndex> sample(count);
  for (std::int64_t i = 0; i < count; ++i) sample[i] = (*rows)[shuffled(i)];
  return make_row_list(std::move(sample));
}

}  // namespace mlptrain
