// Sweeps on the harness's cards.
#include <gtest/gtest.h>
#include <unistd.h>

#include <cmath>
#include <fstream>
#include <stdexcept>

#include "fit/training_data.hpp"
#include "harness/machine.hpp"
#include "model/model.hpp"
#include "run/sweep.hpp"

namespace mlptrain {
namespace {

using harness::machine;

struct Silence final : RunObserver {
  void starting(const TrainingData& /*data*/, const EngineChoice& choice) override { engine = choice.engine; }
  void warning(const std::string& text) override { ADD_FAILURE() << text; }

  EngineKind engine = EngineKind::kAuto;
};

class Cards : public testing::Test {
 protected:
  void SetUp() override { std::filesystem::create_directory(folder); }
  void TearDown() override {
    machine = {};
    std::filesystem::remove_all(folder);
  }

  static std::string cards_of(const char* device, const Shard& local) {
    std::string ids;
    const std::map<std::string, std::string> rank = {{"PMI_RANK", std::to_string(local.index)},
                                                     {"PMI_SIZE", std::to_string(local.count)}};
    const Environment environment = {
        [&](const char* name) { return rank.contains(name) ? rank.at(name).c_str() : nullptr; }};
    for (const Device& each : choose_rank_devices({device}, environment)) ids += each.id() + " ";
    return ids;
  }

  void write_data() const {
    std::ofstream file(folder / "data.csv");
    file << "a,b,y\n";
    for (int row = 0; row < kRows; ++row) {
      const double a = std::sin(row * 1.7), b = std::cos(row * row * 0.3);
      file << a << ',' << b << ',' << a * b + a << '\n';
    }
  }

  SweepState sweep(const char* device, Silence& observer) const {
    SweepOptions options;
    options.base.data.paths = {folder / "data.csv"};
    options.base.data.split = {.test_fraction = 0.2, .val_fraction = 0.25};
    options.base.compute = {.device = device, .threads = 1};
    options.hidden = {{8, 8}};
    options.epochs = {2};
    options.batch_sizes = {24, 64};
    options.learning_rates = {0.003, 0.03};
    return run_sweep(options, {folder / device}, observer).state;
  }

  static constexpr int kRows = 80;
  const std::filesystem::path folder = testing::TempDir() + "mlptrain-cards-" + std::to_string(getpid());
};

TEST_F(Cards, RanksOnOneMachineTakeDifferentOnes) {
  machine.cards.resize(4);
  machine.cards[2].free_bytes *= 2;
  EXPECT_EQ(cards_of("auto", {0, 1}), "cuda:2 ");
  EXPECT_EQ(cards_of("auto", {1, 2}), "cuda:1 ");
  EXPECT_EQ(cards_of("cuda", {7, 8}), "cuda:3 ");
  EXPECT_EQ(cards_of("cuda:all", {0, 1}), "cuda:0 cuda:1 cuda:2 cuda:3 ");
  EXPECT_EQ(cards_of("cuda:all", {1, 2}), "cuda:1 cuda:3 ");
  EXPECT_EQ(cards_of("cuda:3,0", {2, 4}), "cuda:3 ");
  EXPECT_EQ(cards_of("cuda:1", {3, 4}), "cuda:1 ");
  EXPECT_EQ(cards_of("cpu", {1, 2}), "cpu ");
  for (const harness::Card& card : machine.cards) EXPECT_FALSE(card.has_context);
}

TEST_F(Cards, OneOfTheAllowedThreadsMakesTheContextDuringLoading) {
  for (const int threads : {1, 4}) {
    machine = {};
    machine.cards.resize(2);
    const ComputeOptions options = {.device = "cuda:1", .threads = threads};
    const auto load = [&](int allowed) -> TrainingSet {
      EXPECT_EQ(allowed, std::max(1, threads - 1));
      throw std::range_error("so that nothing is uploaded");
    };
    EXPECT_THROW(TrainingData({choose_device(options)}, options, load), std::range_error);
    EXPECT_FALSE(machine.cards[0].has_context);
    EXPECT_EQ(machine.cards[1].has_context, threads > 1);
  }
}

TEST_F(Cards, AnEnsemblePredictsWithTheAllocationsOfOneNetwork) {
  const Dataset data = {2, 1, 1, {1, 2}, {}};
  const auto allocations = [&](std::size_t members) {
    Model model;
    model.members.assign(members, {{1, {1}, 1}, {3, 1, 5, -2}});
    model.schema.targets.emplace_back().scaling = {{}};
    machine = {};
    EXPECT_EQ(predict(model, *make_resident(choose_device({"cuda"}), data), std::vector{1, 0}).values,
              (std::vector{33.0, 18.0}));
    return machine.counts.allocations;
  };
  EXPECT_EQ(allocations(8), allocations(1));
}

TEST_F(Cards, TrialsSideBySideInTheFusedKernelRankAsOnTheCpu) {
  write_data();
  Silence observer;
  const SweepState expected = sweep("cpu", observer);
  EXPECT_FALSE(machine.cards[0].has_context);
  const SweepState actual = sweep("cuda", observer);
  EXPECT_EQ(observer.engine, EngineKind::kFused);
  ASSERT_EQ(actual.count(TrialStatus::kFinished), 4);
  for (std::size_t i = 0; i < actual.ranking.size(); ++i) {
    EXPECT_EQ(actual.ranking[i].trial.run, expected.ranking[i].trial.run);
    EXPECT_NEAR(actual.ranking[i].result.val.mse / expected.ranking[i].result.val.mse, 1, 2e-3);
  }
}

}  // namespace
}  // namespace mlptrain
