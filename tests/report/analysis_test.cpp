#include "report/analysis.hpp"

#include <gtest/gtest.h>

#include <cmath>
#include <functional>

#include "core/random.hpp"
#include "data/arrays.hpp"
#include "export/export.hpp"
#include "export/raw_network.hpp"

namespace mlptrain::report {
namespace {

using Formula = std::function<double(double, double)>;

// Features a and b are uniform within 1 of `offset` and of 0; `copy` repeats b.
TrainingSet problem(const Formula& target, const SplitOptions& split = {}, double offset = 0) {
  std::vector<double> x, y;
  for (int row = 0; row < 5000; ++row) {
    const RandomWords draws = random_words(1, RandomUse::kSampling, 0, 0, row);
    const double a = draws.word[0] * 0x1p-31 - 1, b = draws.word[1] * 0x1p-31 - 1;
    x.insert(x.end(), {a + offset, b, b});
    y.push_back(target(a, b));
  }
  return make_training_set(table_of(x, y, {"a", "b", "copy"}, {"y"}), {split});
}

// Predicts, in standardised units, 0.6 a + 0.8 b as relu(s) - relu(-s).
Model linear_model(const TrainingSet& set) {
  return {set.schema, {{{3, {2}, 1}, {0.6F, 0.8F, 0, -0.6F, -0.8F, 0, 0, 0, 1, -1, 0}}}};
}

double plane(double a, double b) { return 30 * a + 40 * b + 7; }

TEST(Analysis, LinearBaselineFitsAPlaneDespiteCollinearInputs) {
  for (const bool standardize : {true, false}) {
    const TrainingSet set = problem(plane, {.standardize = standardize}, 100);
    const Analysis analysis = analyse(linear_model(set), set, score_baselines(set));
    EXPECT_NEAR(analysis.linear.value().overall.r2, 1, 1e-9);
    EXPECT_EQ(analysis.linear_fit_rows, 4000);
    EXPECT_NEAR(analysis.mean.overall.r2, 0, 0.01);
    EXPECT_LT(analysis.mean.overall.r2, 0);  // The training rows' mean is not quite the test rows'.
  }
}

TEST(Analysis, LinearBaselineExplainsOnlyTheLinearPart) {
  // a has variance 1/3, and 3 b² has 4/5 and no linear part.
  const TrainingSet set = problem([](double a, double b) { return a + 3 * b * b; });
  EXPECT_NEAR(analyse(linear_model(set), set, score_baselines(set)).linear.value().overall.r2, 5.0 / 17, 0.06);
}

TEST(Analysis, ShufflingAFeatureCostsTwiceItsShareOfTheVariance) {
  const TrainingSet set = problem(plane);
  const std::vector<Importance> importance = analyse(linear_model(set), set, score_baselines(set)).importance;
  ASSERT_EQ(importance.size(), 3U);
  EXPECT_EQ(importance[0].feature, "b");
  EXPECT_NEAR(importance[0].r2_drop, 2 * 0.64, 0.15);
  EXPECT_EQ(importance[1].feature, "a");
  EXPECT_NEAR(importance[1].r2_drop, 2 * 0.36, 0.1);
  EXPECT_EQ(importance[2].r2_drop, 0);  // The model does not use it, however much it says about the target.
}

TEST(Analysis, WithoutTestRowsTakesValidationOrTrainingRows) {
  const TrainingSet validated = problem(plane, {.test_fraction = 0, .val_fraction = 0.1});
  EXPECT_EQ(analyse(linear_model(validated), validated, score_baselines(validated)).scored_on, "validation");
  const TrainingSet set = problem(plane, {.test_fraction = 0});
  const Analysis analysis = analyse(linear_model(set), set, score_baselines(set));
  EXPECT_EQ(analysis.scored_on, "training");
  EXPECT_EQ(analysis.scored_rows, 2000);
  EXPECT_GT(score(analysis.sample.actual, analysis.sample.predicted, 1).overall.r2, 0.99);
}

TEST(Export, FoldsScalingIntoTheOuterLayers) {
  Model model{{}, {{{1, {1}, 1}, {3, 1, 5, -2}}}};
  model.schema.add_feature({"x", ColumnKind::kNumber, {}, 0, 0, 0, {{.offset = 10, .scale = 2}}});
  model.schema.targets.emplace_back().scaling = {{.offset = 100, .scale = 4}};
  EXPECT_EQ(fold_scaling(model, 0).weights, (std::vector<float>{1.5, 1 - 15, 20, -8 + 100}));
}

TEST(Export, RefusesExactlyTheColumnsThatFloat32CannotResolve) {
  const auto warning = [](const Formula& target, double offset) {
    return state_dict_obstacle(linear_model(problem(target, {}, offset)));
  };
  EXPECT_EQ(warning(plane, 30), "");
  EXPECT_EQ(warning([](double a, double) { return 1e-12 * a; }, 0), "");
  EXPECT_NE(warning(plane, 1e5).find("of column \"a\","), std::string::npos);
  EXPECT_NE(warning([](double a, double) { return 1e9 + a; }, 0).find("of column \"y\","), std::string::npos);
  EXPECT_NE(warning([](double a, double) { return 1e60 * a; }, 0).find("overflow"), std::string::npos);
  EXPECT_NE(warning([](double a, double) { return 1e-60 * a; }, 0).find("of column \"y\","), std::string::npos);
}

}  // namespace
}  // namespace mlptrain::report
