#include <gtest/gtest.h>
#include <unistd.h>

#include <cmath>
#include <future>

#include "mlptrain/mlptrain.hpp"

namespace mlptrain {
namespace {

class Api : public testing::Test {
 protected:
  Api() {
    for (int row = 0; row < 400; ++row) {
      const double a = 1000 + row, b = std::fmod(0.618 * row, 1);
      x.insert(x.end(), {a, 5, b});
      y.insert(y.end(), {a / 10 + 20 * b, -b});
    }
  }

  [[nodiscard]] Regressor fit() const { return Regressor::fit({x, 3}, {y, 2}, options); }

  std::vector<double> x, y;
  FitOptions options = {.hidden = {16, 16},
                        .epochs = 60,
                        .batch_size = 50,
                        .learning_rate = 0.01,
                        .dropout = 0,
                        .device = "cpu",
                        .threads = 1};
};

TEST_F(Api, PredictsInTheTargetsOwnUnitsAndKeepsAConstantColumn) {
  const Regressor model = fit();
  const std::vector<double> predicted = model.predict({std::vector<double>{1200, 5, 0.25}, 3});
  ASSERT_EQ(predicted.size(), 2U);
  EXPECT_NEAR(predicted[0], 125, 1);
  EXPECT_NEAR(predicted[1], -0.25, 0.03);
  EXPECT_EQ(model.input_names(), (std::vector<std::string>{"x1", "x2", "x3"}));
  EXPECT_EQ(model.trained_on(), "cpu");
  EXPECT_TRUE(model.predict({{}, 3}).empty());
}

TEST_F(Api, ASavedEnsemblePredictsTheSameFromAnyThread) {
  options.ensemble = 2;
  options.target_names = {"amps", "Δt"};
  const Regressor model = fit();
  const std::string file = testing::TempDir() + "api-" + std::to_string(getpid()) + ".safetensors";
  model.save(file);
  const Regressor loaded = Regressor::load(file);
  std::filesystem::remove(file);
  auto elsewhere = std::async(std::launch::async, [&] { return loaded.predict({x, 3}); });
  EXPECT_EQ(loaded.predict({x, 3}), model.predict({x, 3}));
  EXPECT_EQ(elsewhere.get(), model.predict({x, 3}));
  EXPECT_EQ(loaded.target_names(), options.target_names);
}

TEST_F(Api, FillsMissingInputsFromTheTrainingRows) {
  const std::vector<double> predicted = fit().predict({std::vector<double>{NAN, 5, 0.5, 1199.5, 5, 0.5}, 3});
  EXPECT_NEAR(predicted[0], predicted[2], 0.1);
}

TEST_F(Api, ReportsEachEpochOnceAndCanBeAbandoned) {
  std::vector<EpochLosses> told;
  options.val_fraction = 0.2;
  options.schedule = "cosine";
  options.on_epoch = [&](const EpochLosses& losses) { told.push_back(losses); };
  (void)fit();
  ASSERT_EQ(told.size(), 60U);
  for (int i = 0; i < 60; ++i) EXPECT_EQ(told[i].epoch, i + 1);
  EXPECT_LT(told.back().val_loss, told.front().val_loss / 10);

  options.on_epoch = [](const EpochLosses&) { throw std::range_error("enough"); };
  EXPECT_THROW((void)fit(), std::range_error);
}

TEST_F(Api, RefusesBadArraysAndOptions) {
  EXPECT_THROW(Regressor::fit({x, 7}, {y, 2}, options), InputError);
  EXPECT_THROW(Regressor::fit({x, 0}, {y, 2}, options), InputError);
  EXPECT_THROW(Regressor::fit({x, 3}, {y, 1}, options), InputError);
  EXPECT_THROW(Regressor::fit({}, {}, options), InputError);
  EXPECT_THROW((void)fit().predict({x, 2}), InputError);
  EXPECT_THROW(Regressor::load("no-such-model"), InputError);
  const std::vector<FitOptions> bad = {
      {.hidden = {}},         {.hidden = {0}},   {.epochs = 0},          {.batch_size = -1},
      {.learning_rate = NAN}, {.dropout = 1},    {.schedule = "linear"}, {.val_fraction = -1},
      {.ensemble = 0},        {.device = "tpu"}, {.threads = -1},        {.device = "cpu", .feature_names = {"a"}}};
  for (std::size_t i = 0; i < bad.size(); ++i) EXPECT_THROW(Regressor::fit({x, 3}, {y, 2}, bad[i]), InputError) << i;
}

TEST_F(Api, DivergenceIsAnError) {
  options.learning_rate = 1e30;
  EXPECT_THROW((void)fit(), DivergedError);
}

}  // namespace
}  // namespace mlptrain
