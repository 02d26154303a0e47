// fit, cross-validation and tune on a table in memory.
#include "fit/fit.hpp"

#include <gtest/gtest.h>

#include <cmath>

#include "data/arrays.hpp"
#include "fit/tune.hpp"

namespace mlptrain {
namespace {

TrainingTable sample_table() {
  std::vector<double> x, y;
  for (int row = 0; row < 200; ++row) {
    const double a = std::sin(row * 1.7), b = std::cos(row * row * 0.3);
    x.insert(x.end(), {a, b});
    y.push_back(a * b + a);
  }
  return table_of(x, y, {"a", "b"}, {"y"});
}

class Fit : public testing::Test {
 protected:
  TrainingData data{sample_table(), {}, {.device = "cpu", .threads = 1}};
  TrainingDevice& device = data.devices.front();
  ModelSpec spec = {{8}, {.epochs = 20, .batch_size = 16, .learning_rate = 0.01, .dropout = 0}, 2};
};

TEST_F(Fit, CrossValidationScoresEachFoldWithAModelThatNeverSawIt) {
  const std::vector<Fold> folds = FoldCutter(*data.set.train, {}, {}).folds(3);
  const FitResult result = fit(data, spec, {}, folds).value();
  EXPECT_EQ(result.model.members, fit(data, spec)->model.members);
  EXPECT_EQ(result.loss_curve.size(), 20U);
  Scorer pooled(1);
  for (std::size_t i = 0; i < folds.size(); ++i) {
    data.set.train = folds[i].others;
    const Evaluation alone = *evaluate(fit(data, spec)->model, device, *folds[i].chosen, &pooled);
    EXPECT_EQ(result.cross_validation->fold_r2.at(i), alone.scores.overall.r2);
  }
  EXPECT_EQ(result.cross_validation->pooled.mse, pooled.scores().overall.mse);
}

TEST_F(Fit, AStoppedFitGoesOnFromItsCheckpointToTheSameBits) {
  std::vector<SavedMember> saved;
  bool stop = false;
  const auto checkpoint = [&](FitGroup& group, std::size_t /*model*/) {
    for (const MemberRecord& member : group.members(0))
      saved.push_back({group.states(0)(saved.size()), member.loss_curve});
  };
  ASSERT_FALSE(fit(data, spec,
                   {.progress = [&](const FitGroup& group) { stop = group.members(0)[0].cursor.step > 0; },
                    .should_stop = [&] { return stop; },
                    .checkpoint = checkpoint}));
  ASSERT_EQ(saved.size(), 2U);
  FitGroup group(device, {make_members(spec, data.set)});
  for (std::size_t i = 0; i < saved.size(); ++i) group.trainer().restore(i, saved[i]);
  Model model;
  ASSERT_TRUE(group.run({.finished = [&](std::size_t, const FitResult& result) { model = result.model; }}));
  EXPECT_EQ(model.members, fit(data, spec)->model.members);
}

TEST_F(Fit, OneModelsDivergenceNamesTheFieldAndSparesTheOthers) {
  ModelSpec wild = spec;
  wild.settings.learning_rate = 1e30;
  std::vector<std::string> endings(2);
  FitGroup(device, {make_members(wild, data.set), make_members(spec, data.set)})
      .run({.finished = [&](std::size_t i, const FitResult&) { endings[i] += "finished"; },
            .diverged = [&](std::size_t i, const DivergedError& error) { endings[i] += error.what(); }});
  EXPECT_TRUE(endings[0].ends_with("such as learning_rate = 0.001")) << endings[0];
  EXPECT_EQ(endings[1], "finished");
}

TEST_F(Fit, TheSpecThatTuneChoosesTrainsTheSameModel) {
  const TuneSpec search = {.trials = 3, .hidden = {8}, .max_epochs = 18, .ensemble = 3};
  const TuneResult tuned = tune(data, search, 0.2).value();
  EXPECT_EQ(tuned.fit.model.members.size(), 3U);
  const FitResult again = fit(data, tuned.spec).value();
  EXPECT_EQ(tuned.fit.model.members, again.model.members);
  EXPECT_EQ(tuned.fit.model.calibration, again.model.calibration);
  EXPECT_EQ(tuned.fit.loss_curve.back().train_loss, again.loss_curve.back().train_loss);
  EXPECT_EQ(tuned.fit.test->predicted, again.test->predicted);
}

}  // namespace
}  // namespace mlptrain
