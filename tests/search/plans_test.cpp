// The decisions that need no training: shares, folds, budgets and verdicts.
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "mlptrain/error.hpp"
#include "search/curve.hpp"
#include "search/folds.hpp"
#include "search/launcher.hpp"
#include "search/tune_budget.hpp"
#include "search/tune_space.hpp"

namespace mlptrain {
namespace {

using Variables = std::map<std::string, std::string>;

Environment environment_of(const Variables& variables) {
  return [&variables](const char* name) { return variables.contains(name) ? variables.at(name).c_str() : nullptr; };
}

std::string text_of(const Shard& shard) { return std::to_string(shard.index) + "/" + std::to_string(shard.count); }

std::string share_under(const Variables& variables) { return text_of(launcher_shard(environment_of(variables))); }

std::string local_under(const Variables& variables) { return text_of(launcher_rank(environment_of(variables)).local); }

Variables array_task(int id, int first, int last, int step, int count) {
  return {{"SLURM_JOB_ID", "7"},
          {"SLURM_PROCID", "0"},
          {"SLURM_ARRAY_TASK_ID", std::to_string(id)},
          {"SLURM_ARRAY_TASK_MIN", std::to_string(first)},
          {"SLURM_ARRAY_TASK_MAX", std::to_string(last)},
          {"SLURM_ARRAY_TASK_STEP", std::to_string(step)},
          {"SLURM_ARRAY_TASK_COUNT", std::to_string(count)}};
}

TEST(Launcher, MpiRanksCountBeforeTheAllocationThatTheyRunIn) {
  const Variables open_mpi = {
      {"OMPI_COMM_WORLD_RANK", "5"},       {"OMPI_COMM_WORLD_SIZE", "8"}, {"OMPI_COMM_WORLD_LOCAL_RANK", "1"},
      {"OMPI_COMM_WORLD_LOCAL_SIZE", "4"}, {"SLURM_PROCID", "0"},         {"SLURM_STEP_NUM_TASKS", "2"}};
  EXPECT_EQ(share_under(open_mpi), "5/8");
  EXPECT_EQ(local_under(open_mpi), "1/4");
  const Variables mpich = {{"PMI_RANK", "2"},        {"PMI_SIZE", "3"},     {"MPI_LOCALRANKID", "0"},
                           {"MPI_LOCALNRANKS", "1"}, {"SLURM_PROCID", "1"}, {"SLURM_STEP_NUM_TASKS", "2"}};
  EXPECT_EQ(share_under(mpich), "2/3");
  EXPECT_EQ(local_under(mpich), "0/1");
}

TEST(Launcher, OnlyAStepOfSeveralTasksSharesTheWork) {
  EXPECT_EQ(share_under({}), "0/1");
  Variables slurm = {{"SLURM_JOB_ID", "7"}, {"SLURM_PROCID", "0"}, {"SLURM_NTASKS", "4"}, {"SLURM_LOCALID", "0"}};
  EXPECT_EQ(share_under(slurm), "0/1") << "a batch script";
  slurm["SLURM_STEP_NUM_TASKS"] = "1";
  EXPECT_EQ(share_under(slurm), "0/1") << "srun -n 1";
  slurm["SLURM_STEP_NUM_TASKS"] = "4";
  EXPECT_EQ(share_under(slurm), "0/4");
  slurm["SLURM_PROCID"] = slurm["PMI_RANK"] = "3";
  slurm.insert({{"SLURM_STEP_NUM_NODES", "2"}, {"PMI_SIZE", "4"}});
  slurm["SLURM_LOCALID"] = "1";
  EXPECT_EQ(share_under(slurm), "3/4");
  EXPECT_EQ(local_under(slurm), "1/2");
  slurm["SLURM_PTY_PORT"] = "40000";
  EXPECT_EQ(share_under(slurm), "0/1") << "an interactive shell";
}

TEST(Launcher, AnArrayMayStartAnywhereAndHaveSteps) {
  EXPECT_EQ(share_under(array_task(1, 1, 4, 1, 4)), "0/4");
  EXPECT_EQ(share_under(array_task(4, 1, 4, 1, 4)), "3/4");
  EXPECT_EQ(share_under(array_task(15, 10, 20, 5, 3)), "1/3");
  EXPECT_EQ(share_under(array_task(9, 9, 9, 1, 1)), "0/1");
  Variables with_ranks = array_task(2, 1, 3, 1, 3);
  with_ranks["SLURM_PROCID"] = "1";
  with_ranks["SLURM_STEP_NUM_TASKS"] = "2";
  EXPECT_EQ(share_under(with_ranks), "4/6");
  EXPECT_THROW(share_under(array_task(3, 1, 7, 1, 3)), InputError) << "--array=1,3,7";
}

TEST(Launcher, NonsenseIsRefused) {
  EXPECT_THROW(share_under({{"PMI_RANK", "2"}, {"PMI_SIZE", "2"}}), InputError);
  EXPECT_THROW(share_under({{"OMPI_COMM_WORLD_RANK", "x"}, {"OMPI_COMM_WORLD_SIZE", "2"}}), InputError);
  for (const char* text : {"2/2", "-1/2", "1", "1/", "/2", "0/0", "0/2/3"})
    EXPECT_THROW(parse_shard(text), InputError) << text;
}

std::vector<RowIndex> rows_from(RowIndex first, std::size_t count) {
  std::vector<RowIndex> rows(count);
  std::iota(rows.begin(), rows.end(), first);
  return rows;
}

TEST(Folds, HoldOutEveryRowOnceAndNeverTrainOnIt) {
  const std::vector<RowIndex> rows = rows_from(100, 23);
  std::vector<RowIndex> held_out;
  for (const Fold& fold : make_folds(rows, {}, 5)) {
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
  const std::vector<Fold> folds = make_folds(rows_from(0, 12), {.kind = SplitKind::kTail}, 3);
  EXPECT_EQ(*folds[0].chosen, rows_from(8, 4));
  EXPECT_EQ(*folds[2].chosen, rows_from(0, 4));
}

TEST(Groups, HaveOneShapeAndABoundedSize) {
  const std::vector<Hidden> shapes = {{8}, {4, 4}, {8}, {8}, {4, 4}};
  const std::vector<std::vector<std::size_t>> expected = {{0, 2}, {1}, {3}, {4}};
  EXPECT_EQ(group_by_shape(shapes, [](const Hidden& hidden) { return hidden.size() == 1 ? 2 : 0; }), expected);
}

constexpr double kRowWork = 25'000;
const Pace kTwoThreads = {2, 1e-10, 1e-3}, kLargeCard = {132, 3e-12, 1e-3};

TEST(Budget, TheSearchLeavesMostOfTheTimeToTheEnsembleOnAnyTableAndDevice) {
  for (const Pace& pace : {Pace{1, 1e-10, 1e-3}, kTwoThreads, Pace{63, 1e-10, 1e-3}, kLargeCard}) {
    for (const double rows : {20.0, 5e3, 1e8}) {
      const SearchSize size = {rows < 1000 ? 10 : 2, kRowWork, rows, 2000};
      double seconds = 0;
      for (const Round& round : rounds_for_time(60, pace, size)) {
        EXPECT_GE(round.candidates, 3);
        EXPECT_LE(round.work, 1000 * rows * kRowWork);
        seconds += pace.seconds(round.candidates * size.networks, round.work);
      }
      EXPECT_LT(seconds, 30) << pace.lanes << " lanes, " << rows << " rows";
      EXPECT_GT(seconds, rows < 1e8 ? 0 : 10) << pace.lanes << " lanes";
    }
  }
}

TEST(Budget, ALargeCardTriesMoreAndLonger) {
  const SearchSize size = {1, kRowWork, 1e5, 2000};
  const Rounds slow = rounds_for_time(60, kTwoThreads, size), fast = rounds_for_time(60, kLargeCard, size);
  EXPECT_GE(fast[0].candidates, kLargeCard.lanes);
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
