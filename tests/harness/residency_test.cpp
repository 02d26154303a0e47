// What the GPU engines ask of the runtime while they train.
#include "harness/fixture.hpp"
#include "mlptrain/error.hpp"

namespace mlptrain {
namespace {

const EngineChoice kFused = {EngineKind::kFused, Precision::kMixed};
const EngineChoice kCublas = {EngineKind::kCublas, Precision::kFp32};

class Residency : public OnMachine {
 protected:
  std::unique_ptr<Engine> start(const EngineChoice& choice) {
    auto engine = resident->make_engine(choice, problem.shape, {problem.member});
    machine.counts = {};
    return engine;
  }

  const Problem problem = small_problem(100);
  const std::unique_ptr<ResidentData> resident = make_resident(choose_device({}), problem.data);
};

TEST_F(Residency, AChunkUploadsAndAllocatesNothingAndCostsTheSameLateAsEarly) {
  for (const EngineChoice& choice : {kFused, kCublas}) {
    const auto engine = start(choice);
    std::vector<std::size_t> launches;
    for (int chunk = 0; chunk < 5; ++chunk) {
      machine.counts = {};
      engine->submit(8);
      const ChunkReport report = engine->collect();
      ASSERT_EQ(report.members[0].epochs.size(), 4);
      EXPECT_GT(report.members[0].epochs[3].val_loss, 0);
      EXPECT_EQ(machine.counts.bytes_to_card + machine.counts.allocations, 0);
      EXPECT_EQ(machine.counts.waits, 1);
      EXPECT_LT(machine.counts.bytes_from_card, 128 + 4 * sizeof(EpochRecord));
      launches.push_back(machine.counts.launches);
    }
    EXPECT_THAT(launches, testing::Each(launches[0]));
  }
}

TEST_F(Residency, FusedRunsAHundredStepsAndTheirValidationInOneLaunch) {
  const auto engine = start(kFused);
  ASSERT_EQ(engine->min_chunk_steps(), 100);
  engine->submit(100);
  EXPECT_EQ(engine->collect().members[0].cursor.epoch, 50);
  EXPECT_EQ(machine.counts.launches, 3);  // The other two open the chunk.
}

TEST_F(Residency, MoreMembersTakeNoMoreLaunches) {
  const Shape deep = {problem.shape.inputs, {16, 16, 16}, 1, Activation::kSilu};
  for (const EngineChoice& choice : {kFused, kCublas}) {
    std::vector<std::size_t> launches;
    for (const std::size_t count : {1, 5}) {
      const auto engine = resident->make_engine(choice, deep, std::vector(count, problem.member));
      machine.counts = {};
      engine->submit(4);
      engine->collect();
      launches.push_back(machine.counts.launches);
    }
    EXPECT_EQ(launches[0], launches[1]);
  }
}

TEST_F(Residency, MembersBeyondOneGroupTrainInTurnToTheSameBits) {
  const Problem tiny = make_problem({{2, {4}, 1}, 3, 2, {.epochs = 1, .patience = 1}});
  const auto data = make_resident(choose_device({}), tiny.data);
  const auto engine =
      data->make_engine({EngineKind::kCublas, Precision::kMixed}, tiny.shape, std::vector(257, tiny.member));
  engine->submit(1);
  EXPECT_EQ(engine->collect().members.back().epochs.size(), 1);
  EXPECT_EQ(engine->state(256).best_weights, engine->state(0).weights);
}

TEST_F(Residency, AWaitForABlockThatNeverRunsEndsWithARemedy) {
  EngineChoice impatient = kFused;
  impatient.tuning.max_polls = 300;
  EXPECT_EQ(train_to_end(*start(impatient), 50)[0].cursor.status, Status::kFinished);
  const auto engine = start(impatient);
  machine.holds_back_a_block = true;
  EXPECT_THAT([&] { train_to_end(*engine, 2); }, throws_saying<DeviceError>("waited too long", "cublas"));
}

TEST_F(Residency, WhereACooperativeLaunchIsRefusedFusedRunsAsAGraphWithTheSameBits) {
  const auto weights_after_seven_steps = [&] {
    const auto engine = start(kFused);
    engine->submit(7);
    engine->collect();
    return engine->state(0).weights;
  };
  const std::vector<double> persistent = weights_after_seven_steps();
  EXPECT_EQ(machine.counts.graph_launches, 0);
  machine.refuses_cooperative_launch = true;
  EXPECT_EQ(weights_after_seven_steps(), persistent);
  EXPECT_EQ(machine.counts.graph_launches, 1);
}

// The launches are those of starting an engine, and then those of its first chunks.
TEST_F(Residency, AFaultInAnyLaunchIsADeviceErrorWithARemedy) {
  const EngineChoice deep = {EngineKind::kFused, Precision::kMixed, "", {.two_layer_form = false}};
  for (const EngineChoice& choice : {kFused, deep, kCublas}) {
    for (std::size_t launch = 1; launch <= 12; ++launch) {
      machine.failed = false;
      machine.counts = {};
      machine.failing_launch = launch;
      EXPECT_THAT([&] { train_to_end(*resident->make_engine(choice, problem.shape, {problem.member}), 2); },
                  throws_saying<DeviceError>("failed while", "--engine cublas", "--device cpu"));
    }
  }
}

TEST_F(Residency, ADisplaysWatchdogIsNamed) {
  const auto engine = start(kFused);
  machine.failing_launch = 3;
  machine.fails_by_watchdog = true;
  EXPECT_THAT([&] { train_to_end(*engine, 2); }, throws_saying<DeviceError>("watchdog", "--engine cublas", "--bs"));
}

}  // namespace
}  // namespace mlptrain
