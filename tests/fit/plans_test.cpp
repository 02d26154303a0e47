// The decisions that need no training: folds, mixtures, proposals and verdicts.
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "fit/curve.hpp"
#include "fit/tune/proposals.hpp"
#include "fit/tune/refit.hpp"
#include "split/split.hpp"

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

TEST(Holdouts, AreFewLargeFoldsOfManyRowsAndAllFoldsOfFewRowsOrGroups) {
  const auto plan = [](std::size_t rows, int groups = 0, SplitKind kind = SplitKind::kRandom) {
    TrainingSet set;
    set.train = make_row_list(rows_from(0, rows));
    set.val = make_row_list();
    set.split.kind = kind;
    for (std::size_t row = 0; groups > 0 && row < rows; ++row)
      set.keys.groups.push_back(static_cast<int>(row) % groups);
    const std::vector<Holdout> holdouts = plan_holdouts(set, 0.2);
    return std::tuple(holdouts.size(), holdouts.back().fold, holdouts.back().folds);
  };
  EXPECT_EQ(plan(15'000), std::tuple(2, 1, 10));
  EXPECT_EQ(plan(1'000'000), std::tuple(2, 1, 100));
  EXPECT_EQ(plan(3000), std::tuple(4, 3, 10));
  EXPECT_EQ(plan(300), std::tuple(6, 5, 6));
  EXPECT_EQ(plan(2), std::tuple(2, 1, 2));
  EXPECT_EQ(plan(15'000, 18), std::tuple(4, 3, 4));
  EXPECT_EQ(plan(15'000, 0, SplitKind::kTail), std::tuple(2, 0, 5));
}

Mixture mixture_of(const std::vector<std::vector<float>>& errors, int most_members) {
  return choose_mixture(std::vector<std::span<const float>>(errors.begin(), errors.end()), most_members);
}

TEST(Mixtures, PreferErrorsThatCancelToTheLowestAlone) {
  const std::vector<std::vector<float>> errors = {{9, 9, 9, 9}, {2, -2, 2, -2}, {-2, 2, -2, 2}, {1, 1, 1, 1}};
  const Mixture mixture = mixture_of(errors, 3);
  EXPECT_EQ(mixture.weights[0], 0);
  EXPECT_GE(mixture.weights[1] + mixture.weights[2], 30);
  EXPECT_LT(mixture.error, 0.01);
  EXPECT_EQ(mixture_of(errors, 1).weights, (std::vector{0, 0, 0, 32}));
}

TEST(Mixtures, KeepHalfForTheSimplestUnlessItClearlyLoses) {
  const auto favoured = [](float simplest, int most_members) {
    const std::vector<std::vector<float>> errors = {{1, 1}, {simplest, simplest}};
    Mixture mixture = mixture_of(errors, most_members);
    favour(1, std::vector<std::span<const float>>(errors.begin(), errors.end()), most_members, mixture);
    return mixture.weights;
  };
  EXPECT_EQ(favoured(1.3F, 2), (std::vector{32, 32}));
  EXPECT_EQ(favoured(1.3F, 1), (std::vector{0, 1}));
  EXPECT_EQ(favoured(1.5F, 2), (std::vector{32, 0}));
}

TEST(Mixtures, ShareOutNetworksByWeightAndLeaveNoRecipeOut) {
  using Places = std::vector<std::size_t>;
  EXPECT_EQ(apportion(8, std::vector{20, 10, 2}), (Places{0, 1, 2, 0, 0, 1, 0, 0}));
  EXPECT_EQ(apportion(2, std::vector{30, 2}), (Places{0, 1}));
}

TEST(Proposals, GoThroughTheChangesInOrderAndThenBorrowTheNextArchitecture) {
  const Candidate first = {{{8}}, recipe_settings(32, 0.01, 0.05, 0.1), 10, 1, 50};
  const Candidate other = {{{64}}, recipe_settings(256, 0.02, 0, 0), 1, 2, 400};
  const std::vector<Attempt> attempts = {{1, first, {}, {}, 1, 1}};
  const std::vector<Candidate> all = Proposer({first, other}, 20).propose(attempts, 10, 3);
  const auto recipe = [&](std::size_t i) {
    const Hyperparameters& settings = all[i].settings;
    return std::tuple(all[i].epochs, settings.dropout, settings.weight_decay, settings.batch_size, all[i].row_work);
  };
  EXPECT_EQ(recipe(0), std::tuple(20, 0.05, 0.1, 32, 50));
  EXPECT_EQ(recipe(1), std::tuple(10, 0.1, 0.3, 32, 50));
  EXPECT_EQ(recipe(2), std::tuple(10, 0.02, 0.033, 32, 50));
  EXPECT_EQ(recipe(3), std::tuple(4, 0.05, 0.1, 32, 50));
  EXPECT_EQ(recipe(4), std::tuple(10, 0.05, 0.1, 256, 400));
  EXPECT_EQ(all[4].architecture, other.architecture);
  EXPECT_EQ(all[9].architecture, first.architecture);
  EXPECT_EQ(all[9].number, 12);
}

TEST(Proposals, ChangeTheCandidatesOfTheMixtureAboutAsOftenAsTheyWeigh) {
  std::vector<Attempt> attempts;
  for (const double weight : {0.0, 0.26, 0.74}) {
    const int number = static_cast<int>(attempts.size()) + 1;
    attempts.push_back({1, {{}, recipe_settings(32, number, 0, 0), 10, number}, {}, {}, 1, weight});
  }
  std::vector<int> children(3);
  for (const Candidate& each : Proposer({attempts[0].candidate}, 100).propose(attempts, 8, 4))
    ++children.at(static_cast<std::size_t>(each.settings.learning_rate) - 1);
  EXPECT_EQ(children, (std::vector{0, 2, 6}));
}

TEST(Candidates, OfLessThanAnEpochAreAnEpochOfFewerRows) {
  const RowList rows = make_row_list(rows_from(0, 4000));
  const Member whole = Candidate{{}, {}, 7.9}.member(rows, 0), brief = Candidate{{}, {}, 0.25}.member(rows, 0);
  EXPECT_EQ(whole.settings.epochs, 7);
  EXPECT_EQ(whole.train_rows, rows);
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
