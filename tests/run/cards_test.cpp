// Sweeps, mixtures and tune on the harness's cards.
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include <cmath>
#include <fstream>
#include <set>
#include <stdexcept>

#include "data/arrays.hpp"
#include "engines/mixed_engine.hpp"
#include "fit/tune.hpp"
#include "harness/machine.hpp"
#include "model/predictor.hpp"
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
    options.base.files.paths = {folder / "data.csv"};
    options.base.val_fraction = 0.25;
    options.base.device = device;
    options.base.threads = 1;
    options.hidden = {{8, 8}};
    options.epochs = {2};
    options.batch_sizes = {24, 64};
    options.learning_rates = {0.003, 0.03};
    resolve_sweep_options(options);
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
    EXPECT_EQ(predict(model, choose_device({"cuda"}), data).values, (std::vector{18.0, 33.0}));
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

TrainingTable noise(int rows, int columns) {
  std::vector<double> x(static_cast<std::size_t>(rows) * columns), y(rows);
  std::vector<std::string> names(columns);
  for (int i = 0; double& value : x) value = std::sin(std::pow(++i, 1.5));
  for (int i = 0; double& value : y) value = std::cos(std::pow(++i, 1.5));
  for (int i = 0; std::string& name : names) name = std::to_string(++i);
  return table_of(x, y, names, {"y"});
}

TEST_F(Cards, AMixtureUploadsEachKindOfInputsOnce) {
  constexpr int kManyRows = 20'000, kColumns = 10;
  TrainingData data(noise(kManyRows, kColumns), {}, {.device = "cuda"});
  const auto uploaded = [&](const Architecture& architecture) {
    machine.counts = {};
    data.devices.front().shape(architecture);
    return static_cast<double>(machine.counts.bytes_to_card) / (kManyRows * kColumns * sizeof(float));
  };
  EXPECT_EQ(uploaded({{8}}), 0);
  EXPECT_GE(uploaded({{8}, Activation::kRelu, 0, {.whiten = true}}), 2);
  EXPECT_EQ(uploaded({{16, 16}, Activation::kSilu, 4, {.whiten = true}}), 0);
  EXPECT_GE(uploaded({{8}, Activation::kRelu, 0, {.rank = true}}), 1);
}

TEST_F(Cards, ThePortfolioGivesUpOnlyTheBinsThatTheFusedEngineHasNoRoomFor) {
  const auto bins_with = [](std::size_t shared_kib, EngineKind engine) {
    machine.cards[0].shared_bytes = shared_kib * 1024;
    TrainingData data(noise(100, 30), {}, {.device = "cuda", .engine = engine});
    std::vector<int> bins;
    for (const Candidate& recipe : portfolio(data.devices.front(), {})) {
      bins.push_back(recipe.architecture.bins);
      EXPECT_EQ(data.devices.front().choice({recipe.architecture}).engine,
                engine == EngineKind::kAuto ? EngineKind::kFused : engine);
    }
    return bins;
  };
  const std::vector all = {26, 0, 16, 8, 26, 0, 26, 16, 26, 13, 0, 0, 16, 13, 0, 26, 0, 26};
  const std::vector fewer = {26, 0, 16, 8, 23, 0, 26, 16, 14, 9, 0, 0, 16, 13, 0, 23, 0, 26};
  EXPECT_EQ(bins_with(227, EngineKind::kAuto), all);
  EXPECT_EQ(bins_with(99, EngineKind::kCublas), all);
  EXPECT_EQ(bins_with(99, EngineKind::kAuto), fewer);
  EXPECT_EQ(bins_with(99, EngineKind::kFused), fewer);
}

TEST_F(Cards, AMixtureNamesTheArchitecturesThatTheFusedEngineCannotTrain) {
  TrainingData data(noise(20, 2), {}, {.device = "cuda"});
  TrainingDevice& device = data.devices.front();
  const EngineChoice& mixed = device.choice({{{200}}, {{8}}, {{200}}});
  EXPECT_EQ(mixed.engine, EngineKind::kFused);
  EXPECT_EQ(mixed.notice, "for 2-200-1, with precision fp32, " + device.choice({{{200}}}).notice);
  EXPECT_THAT(mixed.notice, testing::HasSubstr("using cublas"));
  EXPECT_EQ(device.choice({{{200}}, {{300}}}).engine, EngineKind::kCublas);
  EXPECT_EQ(device.choice({{{8}}, {{9}}}).notice, "");
}

TEST_F(Cards, ARoundOfTuneIsInFlightAtOnceAndLaunchesNoKernelThatWaits) {
  machine.cards[0].multiprocessors = 18;
  TrainingData data(noise(60, 2), {}, {.device = "cuda"});
  const TuneSpec spec = {.trials = 3, .hidden = {8, 8}, .max_epochs = 2, .ensemble = {}};
  tune(data, spec, 0.2);  // The first use of a kernel checks it, which launches graphs too.
  machine.counts.graph_streams.clear();
  ASSERT_EQ(tune(data, spec, 0.2)->attempts.size(), 3);
  const std::vector<const void*>& streams = machine.counts.graph_streams;
  ASSERT_EQ(std::set(streams.begin(), streams.end()).size(), 3) << "the two-layer kernel would launch no graph";
  EXPECT_EQ(std::set(streams.begin(), streams.begin() + 3).size(), 3)
      << "each has begun before any takes a second step";
}

// Its engines train nothing, and say that a chunk took as many seconds as their network has units.
struct TimedData final : ResidentData {
  struct TimedEngine final : Engine {
    ChunkReport report;
    void submit(int /*steps*/) override {}
    ChunkReport collect() override { return report; }
    MemberState state(std::size_t /*member*/) override { return {}; }
    void set_state(std::size_t /*member*/, const MemberState& /*state*/) override {}
  };

  std::unique_ptr<Engine> make_engine(const EngineChoice& choice, const Shape& shape,
                                      const std::vector<Member>& members) override {
    made.emplace_back(choice.engine, choice.networks_beside);
    auto engine = std::make_unique<TimedEngine>();
    engine->report = {std::vector<MemberProgress>(members.size()), 1.0 * shape.hidden[0], 0.25 * shape.hidden[0]};
    return engine;
  }
  std::vector<float> predict(const Shape& /*shape*/, std::span<const float> /*weights*/,
                             std::span<const RowIndex> /*rows*/) override {
    return {};
  }

  std::vector<std::pair<EngineKind, int>> made;
};

TEST(Mixtures, ShareACardAndTakeTheTimeOfTheirSlowestEngineThere) {
  using enum EngineKind;
  const std::vector<Shape> shapes = {{1, {4}, 1}, {1, {8}, 1}, {1, {4}, 1}};
  const auto seconds = [&](TimedData& data, const std::vector<EngineChoice>& choices) {
    const ChunkReport report =
        make_mixed_engine(std::vector<ResidentData*>(3, &data), choices, shapes, std::vector<Member>(3))->collect();
    return std::pair(report.seconds, report.validation_seconds);
  };
  TimedData card, host;
  EXPECT_EQ(seconds(card, {{kFused}, {kCublas}, {kFused}}), std::pair(8.0, 2.0));
  EXPECT_EQ(card.made, (std::vector{std::pair(kFused, 1), {kCublas, 2}}));
  EXPECT_EQ(seconds(host, {{kCpu}, {kCpu}, {kCpu}}), std::pair(12.0, 3.0));
}

}  // namespace
}  // namespace mlptrain
