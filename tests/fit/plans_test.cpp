// The decisions that need no training: folds, budgets and verdicts.
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "data/split.hpp"
#include "fit/curve.hpp"
#include "fit/tune_budget.hpp"
#include "fit/tune_space.hpp"

namespace mlptrain {
namespace {

std::vector<RowIndex> rows_from(RowIndex first, std::size_t count) {
  std::vector<RowIndex> rows(count);
  std::iota(rows.begin(), rows.end(), first);
  return rows;
}

TEST(Folds, HoldOutEveryRowOnceAndNeverTrainOnIt) {
  const std::vector<RowIndex> rows = rows_from(100, 23);
  std::vector<RowIndex> held_out;
  for (const Fold& fold : FoldCutter(rows, {}, {}).folds(5)) {
    EXPECT_TRUE(fold.chosen->size() == 4 || fold.chosen->size() == 5);
    std::vector<RowIndex> both;
    std::ranges::merge(*fold.chosen, *fold.others, std::back_inserter(both));
    EXPECT_EQ(both, rows);
    held_out.insert(held_out.end(), fold.chosen->begin(), fold.chosen->end());
  }
  EXPECT_NE(held_out, rows);
  std::ranges::sort(held_out);
  EXPECT_EQ(held_out, rows);
}

TEST(Folds, OfTimeOrderedRowsAreBlocksFromTheEnd) {
  const std::vector<Fold> folds = FoldCutter(rows_from(0, 12), {}, {.kind = SplitKind::kTail}).folds(3);
  EXPECT_EQ(*folds[0].chosen, rows_from(8, 4));
  EXPECT_EQ(*folds[2].chosen, rows_from(0, 4));
}

TEST(Groups, HaveOneShapeAndABoundedSize) {
  const std::vector<Hidden> shapes = {{8}, {4, 4}, {8}, {8}, {4, 4}};
  const std::vector<std::vector<std::size_t>> expected = {{0, 2}, {1}, {3}, {4}};
  EXPECT_EQ(group_by_shape(shapes, [](const Hidden& hidden) { return hidden.size() == 1 ? 2 : 0; }), expected);
}

constexpr double kRowWork = 25'000;
const Throughput kTwoThreads = {2, 1e-10, 1e-3}, kLargeCard = {132, 3e-12, 1e-3};

TEST(Budget, TheSearchLeavesMostOfTheTimeToTheEnsembleOnAnyTableAndDevice) {
  for (const Throughput& throughput :
       {Throughput{1, 1e-10, 1e-3}, kTwoThreads, Throughput{63, 1e-10, 1e-3}, kLargeCard}) {
    for (const double rows : {20.0, 5e3, 1e8}) {
      const SearchSize size = {rows < 1000 ? 10 : 2, kRowWork, rows, 2000};
      double seconds = 0;
      for (const Round& round : rounds_for_time(60, throughput, size)) {
        EXPECT_GE(round.candidates, 3);
        EXPECT_LE(round.work, 1000 * rows * kRowWork);
        seconds += throughput.seconds(round.candidates * size.networks, round.work);
      }
      EXPECT_LT(seconds, 30) << throughput.concurrent << " at once, " << rows << " rows";
      EXPECT_GT(seconds, rows < 1e8 ? 0 : 10) << throughput.concurrent << " at once";
    }
  }
}

TEST(Budget, ALargeCardTriesMoreAndLonger) {
  const SearchSize size = {1, kRowWork, 1e5, 2000};
  const Rounds slow = rounds_for_time(60, kTwoThreads, size), fast = rounds_for_time(60, kLargeCard, size);
  EXPECT_GE(fast[0].candidates, kLargeCard.concurrent);
  EXPECT_GT(fast[2].work, 10 * slow[2].work);
}

TEST(Budget, WavesFillTheTime) {
  const double work = work_for_waves(1.1e11, 40, 1, kTwoThreads);  // 11 s each: four shorter waves, not three.
  EXPECT_NEAR(kTwoThreads.seconds(8, work), 39, 1);
  EXPECT_LE(kTwoThreads.seconds(20, work_for_waves(1.1e11, 40, 20, kTwoThreads)), 40);
  EXPECT_LE(kTwoThreads.seconds(2, work_for_waves(1e15, 40, 1, kTwoThreads)), 20);
  EXPECT_EQ(work_for_waves(1e11, -1, 1, kTwoThreads), 0);
}

TEST(Budget, LessThanAnEpochIsAnEpochOfFewerRows) {
  const Candidate candidate = {1, {8}, {}, 10};
  const RowList rows = make_row_list(rows_from(0, 4000));
  EXPECT_EQ(member_for(candidate, rows, 7.9 * 40'000, 100).settings.epochs, 7);
  EXPECT_EQ(member_for(candidate, rows, 1e12, 100).settings.epochs, 100);
  const Member brief = member_for(candidate, rows, 10'000, 100);
  EXPECT_EQ(brief.settings.epochs, 1);
  EXPECT_EQ(brief.train_rows->size(), 1000);
}

// Each point's errors are its level times a pattern; `noise` makes the last one's pattern its own.
Verdict verdict_for(const std::vector<double>& levels, double noise, std::size_t rows) {
  std::vector<std::vector<double>> errors;
  for (const double level : levels) {
    std::vector<double>& each = errors.emplace_back(rows, level);
    for (std::size_t i = 0; errors.size() == levels.size() && i < rows; ++i)
      each[i] *= i % 2 == 0 ? 1 + noise : 1 - noise;
  }
  return judge_more_data(errors);
}

TEST(Verdict, WeighsTheFallAgainstItsMargin) {
  const Verdict clear = verdict_for({4, 2, 1.7, 1.5}, 0.5, 100);
  EXPECT_EQ(clear.more_data, MoreData::kWouldHelp);
  EXPECT_DOUBLE_EQ(clear.fall, 0.25);
  EXPECT_NEAR(clear.margin, 2 * 0.75 / std::sqrt(99) / 2, 1e-12);
  EXPECT_EQ(verdict_for({4, 2, 1.7, 1.5}, 0.5, 4).more_data, MoreData::kUnclear);
  EXPECT_EQ(verdict_for({4, 2, 2, 1.98}, 0.1, 100).more_data, MoreData::kWouldNotHelp);
  EXPECT_EQ(verdict_for({2, 3, 2, 2}, 0.1, 100).more_data, MoreData::kWouldNotHelp) << "one unlucky network";
  EXPECT_EQ(verdict_for({2, 2, 2.1, 1.5}, 0.1, 100).more_data, MoreData::kUnclear) << "one lucky network";
  EXPECT_EQ(verdict_for({0, 0, 0, 0}, 0, 100).more_data, MoreData::kUnclear);
}

}  // namespace
}  // namespace mlptrain
