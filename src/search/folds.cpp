#include "search/folds.hpp"

#include <fmt/core.h>

#include <cmath>
#include <utility>

#include "core/random.hpp"

namespace mlptrain {
namespace {

// These keep the permutations apart from others of the same seed. Stored sweeps rely on them.
constexpr std::uint64_t kFoldOrder = 1, kSampleOrder = 2;

}  // namespace

Fold make_fold(const std::vector<RowIndex>& rows, const SplitOptions& split, std::int64_t begin, std::int64_t end) {
  const std::int64_t count = std::ssize(rows);
  const Permutation shuffled(count, split.seed, RandomUse::kSplit, kFoldOrder);
  std::vector<RowIndex> chosen, others;
  chosen.reserve(end - begin);
  others.reserve(count - (end - begin));
  for (std::int64_t i = 0; i < count; ++i) {
    const std::int64_t rank = split.kind == SplitKind::kRandom ? shuffled(i) : count - 1 - i;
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

void add_predictions(Scorer& scorer, const TrainingSet& set, std::span<const RowIndex> rows,
                     std::span<const double> predicted) {
  const std::size_t targets = set.data.outputs;
  for (std::size_t i = 0; i < rows.size(); ++i) {
    scorer.add(std::span(set.actual).subspan(rows[i] * targets, targets), predicted.subspan(i * targets, targets));
  }
}

double selection_error(const Score& score) { return std::isnan(score.r2) ? score.mse : 1 - score.r2; }

std::string score_cell(double value) { return std::isnan(value) ? "" : fmt::format("{}", value); }

}  // namespace mlptrain
