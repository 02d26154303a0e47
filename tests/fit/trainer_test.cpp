#include "fit/trainer.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <deque>
#include <numeric>

#include "engines/cpu/cpu_engine.hpp"
#include "engines/cpu/kernels.hpp"
#include "fit/result.hpp"
#include "mlptrain/error.hpp"

namespace mlptrain {
namespace {

const Shape kShape = {4, {16, 16}, 1};

RowList first_rows(int count) {
  std::vector<RowIndex> rows(count);
  std::iota(rows.begin(), rows.end(), 0);
  return make_row_list(rows);
}

// Ten steps an epoch.
Member member_of(std::int64_t epochs, int val_rows = 0) {
  return {{.epochs = epochs, .batch_size = 32}, first_rows(320), first_rows(val_rows)};
}

struct Calls {
  std::vector<int> chunks;           // The steps of each.
  std::vector<std::size_t> waiting;  // At each collect.
  int states = 0;
};

// Computes nothing, notes what it is asked, and says that each step took `step_seconds`.
class ScriptedEngine final : public Engine {
 public:
  ScriptedEngine(const Member& member, double step_seconds, int min_steps, Calls& calls)
      : recipe_(make_constants(member, 1)), step_seconds_(step_seconds), min_steps_(min_steps), calls_(calls) {}

  void submit(int steps) override {
    calls_.chunks.push_back(steps);
    queue_.push_back(steps);
  }

  ChunkReport collect() override {
    calls_.waiting.push_back(queue_.size());
    MemberProgress progress;
    for (int step = 0; step < queue_.front() && cursor_.status == Status::kRunning; ++step) {
      count_step(cursor_, 1);
      if (epoch_is_trained(recipe_, cursor_)) progress.epochs.push_back(finish_epoch(recipe_, cursor_, 1, 0));
    }
    progress.cursor = cursor_;
    const double seconds = queue_.front() * step_seconds_;
    queue_.pop_front();
    return {{progress}, seconds, 0};
  }

  [[nodiscard]] int min_chunk_steps() const override { return min_steps_; }

  MemberState state(std::size_t /*member*/) override {
    EXPECT_TRUE(queue_.empty());
    ++calls_.states;
    return {cursor_, {1}, {}, {}, {}};
  }

  void set_state(std::size_t /*member*/, const MemberState& state) override { cursor_ = state.cursor; }

 private:
  TrainingConstants recipe_;
  double step_seconds_;
  int min_steps_;
  Calls& calls_;
  Cursor cursor_;
  std::deque<int> queue_;
};

Trainer scripted(const Member& member, double step_seconds, int min_steps, Calls& calls) {
  return {std::make_unique<ScriptedEngine>(member, step_seconds, min_steps, calls), {&kShape, 1}, {member}};
}

Calls calls_for(const Member& member, double step_seconds, int min_steps = 1) {
  Calls calls;
  Trainer trainer = scripted(member, step_seconds, min_steps, calls);
  trainer.run();
  EXPECT_EQ(std::ssize(trainer.records()[0].loss_curve), member.settings.epochs);
  EXPECT_EQ(std::accumulate(calls.chunks.begin(), calls.chunks.end(), 0), 10 * member.settings.epochs);
  return calls;
}

TEST(Trainer, PacesChunksToFiftyMilliseconds) {
  const Calls calls = calls_for(member_of(1000), 1.0 / 1024);
  for (std::size_t i = 8; i + 1 < calls.chunks.size(); ++i) ASSERT_EQ(calls.chunks[i], 51) << "chunk " << i;
}

TEST(Trainer, KeepsChunksWithinTheEnginesLimits) {
  EXPECT_EQ(calls_for(member_of(100), 1, 100).chunks, std::vector<int>(10, 100));
  EXPECT_EQ(std::ranges::max(calls_for(member_of(10000), 0).chunks), kMaxChunkSteps);
}

TEST(Trainer, AlwaysHasASecondChunkWaiting) {
  Calls calls = calls_for(member_of(1000), 1e-4);
  calls.waiting.pop_back();
  EXPECT_EQ(calls.waiting, std::vector<std::size_t>(calls.chunks.size() - 1, kMaxQueuedChunks));
}

TEST(Trainer, PausesWithAnEmptyQueueAndGoesOn) {
  Calls calls;
  Trainer trainer = scripted(member_of(100), 1, 25, calls);
  trainer.run([] { return Next::kPause; });
  EXPECT_FALSE(trainer.done());
  EXPECT_EQ(trainer.state(0).cursor.step, 50);
  trainer.run();
  EXPECT_TRUE(trainer.done());
  EXPECT_EQ(trainer.records()[0].loss_curve.size(), 100U);
}

TEST(Trainer, TheLastCheckpointAndTheModelShareOneFetch) {
  Calls calls;
  Trainer trainer = scripted(member_of(2), 1, 1, calls);
  trainer.run();
  trainer.state(0);
  EXPECT_EQ(trainer.take_weights(0), std::vector<float>{1});
  EXPECT_EQ(calls.states, 1);
}

TEST(Trainer, RefusesAStateFromOtherSettings) {
  Calls calls;
  Trainer trainer = scripted(member_of(100), 1, 1, calls);
  SavedMember saved = {fresh_state(initial_weights(kShape, 0)), {}};
  saved.state.cursor.step = saved.state.cursor.batch = 10;  // An epoch has only ten batches.
  EXPECT_THROW(trainer.restore(0, saved), InputError);
  saved.state.cursor.step = saved.state.cursor.batch = 9;
  trainer.restore(0, saved);
  EXPECT_EQ(trainer.records()[0].cursor.step, 9);
}

TEST(Steadiness, TheLastOfAHundredThousandEpochsAskNoMoreOfTheEngineThanTheFirst) {
  const Calls calls = calls_for(member_of(100000, 32), 1.0 / 16384);
  for (std::size_t i = 12; i + 1 < calls.chunks.size(); ++i) ASSERT_EQ(calls.chunks[i], 819) << "chunk " << i;
  EXPECT_EQ(calls.states, 0);
}

// The cpu engine's arithmetic, counted.
struct Work {
  std::int64_t forward_products = 0, gradient_products = 0, dropout_calls = 0, adam_calls = 0;
} work;

template <void (*cpu::Kernels::*kKernel)(const cpu::Product&), std::int64_t Work::* kCount>
void counted(const cpu::Product& product) {
  work.*kCount += product.rows * product.depth * product.panels * cpu::kPanel;
  (cpu::baseline_kernels().*kKernel)(product);
}

Work work_for(const Member& member) {
  using cpu::Kernels;
  Kernels kernels = cpu::baseline_kernels();
  kernels.forward = counted<&Kernels::forward, &Work::forward_products>;
  kernels.backward = counted<&Kernels::backward, &Work::gradient_products>;
  kernels.assign = counted<&Kernels::assign, &Work::gradient_products>;
  kernels.accumulate = counted<&Kernels::accumulate, &Work::gradient_products>;
  kernels.drop = [](const cpu::Dropout& /*dropout*/) { ++work.dropout_calls; };
  kernels.adam = [](const AdamStep&, const float*, float*, float*, float*, int) { ++work.adam_calls; };
  const Dataset data = {320, 4, 1, std::vector<float>(320 * 4, 0.5F), std::vector<float>(320, 1)};
  work = {};
  Trainer(make_cpu_engine(data, kShape, {member}, 1, kernels), {&kShape, 1}, {member}).run();
  return work;
}

TEST(Validation, CostsOneForwardPassARowAndNothingElse) {
  const Work training = work_for(member_of(3));
  const Work both = work_for(member_of(3, 320));  // As many validation rows as training rows.
  ASSERT_GT(training.gradient_products, training.forward_products);
  ASSERT_GT(training.forward_products, 0);
  EXPECT_EQ(both.forward_products, 2 * training.forward_products);
  EXPECT_EQ(both.gradient_products, training.gradient_products);
  EXPECT_EQ(both.dropout_calls, training.dropout_calls);
  EXPECT_EQ(both.adam_calls, training.adam_calls);
}

TEST(Validation, AddsNoCallOnTheEngine) {
  EXPECT_EQ(calls_for(member_of(1000, 32), 1e-4).chunks, calls_for(member_of(1000), 1e-4).chunks);
}

TEST(History, IsTheMembersMeanInTheTargetsUnits) {
  Schema schema;
  schema.targets.emplace_back().scaling = {{100, 3}};
  std::vector<MemberRecord> members(2);
  members[0].loss_curve = {{1, 2, 0.1}};
  members[1].loss_curve = {{3, 4, 0.2}, {5, 6, 0.3}};
  std::vector<EpochRecord> loss_curve;
  extend_loss_curve(loss_curve, members, schema);
  ASSERT_EQ(loss_curve.size(), 1U);  // The first member has yet to finish the second epoch.
  EXPECT_EQ(loss_curve[0].train_loss, 18);
  EXPECT_EQ(loss_curve[0].val_loss, 27);

  members[0].cursor.status = Status::kStoppedEarly;
  extend_loss_curve(loss_curve, members, schema);
  ASSERT_EQ(loss_curve.size(), 2U);
  EXPECT_EQ(loss_curve[1].train_loss, 27);
  EXPECT_EQ(loss_curve[1].seconds, 0.3);
}

}  // namespace
}  // namespace mlptrain
