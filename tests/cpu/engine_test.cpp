#include <gtest/gtest.h>

#include <atomic>
#include <cfenv>
#include <cmath>
#include <cstdlib>
#include <filesystem>
#include <limits>
#include <numeric>
#include <string>

#include "engines/cpu/cpu_engine.hpp"
#include "engines/cpu/simd.hpp"
#include "engines/reference/reference_engine.hpp"
#include "mlptrain/error.hpp"

namespace {
std::atomic<int> allocations = 0;
}

// Counted, to show that steps make none.
void* operator new(std::size_t bytes) {
  ++allocations;
  void* memory = std::malloc(bytes);
  if (memory == nullptr) throw std::bad_alloc();
  return memory;
}
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, std::size_t /*bytes*/) noexcept { std::free(memory); }

namespace mlptrain::cpu {

const Kernels& sixteen_lanes_kernels();

namespace {

constexpr int kValRows = 300;

// Members train on the first `train_rows` rows, and are validated on the rest.
struct Problem {
  Shape shape;
  Dataset data;
  RowList train, val;

  Problem(const Shape& network, int train_rows)
      : shape(network), data{train_rows + kValRows, network.inputs, network.outputs, {}, {}} {
    std::vector<RowIndex> rows(data.rows);
    std::iota(rows.begin(), rows.end(), 0);
    train = make_row_list({rows.begin(), rows.begin() + train_rows});
    val = make_row_list({rows.begin() + train_rows, rows.end()});
    for (const RowIndex row : rows) {
      for (int i = 0; i < shape.inputs; ++i) data.x.push_back(static_cast<float>(std::sin(row * (1.7 + i) + i)));
      for (int i = 0; i < shape.outputs; ++i)
        data.y.push_back(data.x.back() + static_cast<float>(std::cos(row * row + i)));
    }
  }

  [[nodiscard]] Member member(const Hyperparameters& settings) const { return {settings, train, val}; }
  [[nodiscard]] auto engine(const std::vector<Member>& members, int threads) const {
    return make_cpu_engine(data, shape, members, threads);
  }
};

// All that training yields for one member, apart from times.
struct Trace {
  std::vector<double> losses, weights, first_moment, second_moment, best_weights;
  std::int64_t steps = 0;
  Status status = Status::kRunning;
  bool operator==(const Trace&) const = default;
};

std::vector<Trace> train(Engine& engine, const std::vector<int>& chunks) {
  std::vector<Trace> traces;
  for (const int steps : chunks) {
    engine.submit(steps);
    const ChunkReport report = engine.collect();
    traces.resize(report.members.size());
    for (std::size_t i = 0; i < traces.size(); ++i) {
      for (const EpochRecord& record : report.members[i].epochs) {
        traces[i].losses.insert(traces[i].losses.end(), {record.train_loss, record.val_loss});
      }
    }
  }
  for (std::size_t i = 0; i < traces.size(); ++i) {
    const MemberState state = engine.state(i);
    traces[i] = {traces[i].losses,   state.weights,     state.first_moment, state.second_moment,
                 state.best_weights, state.cursor.step, state.cursor.status};
  }
  return traces;
}

TEST(SameBits, AtAnyThreadCount) {
  const Problem problem({13, {40, 24}, 2}, 17000);
  // Each height of tile; and three waves of tiles, the last of one short tile.
  for (const int batch : {1, 50, 256, 4000, 2 * 64 * 128 + 5}) {
    const Member member = problem.member({.batch_size = batch});
    const std::vector<Trace> alone = train(*problem.engine({member}, 1), {6});
    for (const int threads : {2, 3, 16}) {
      EXPECT_TRUE(train(*problem.engine({member}, threads), {6}) == alone)
          << batch << " rows, " << threads << " threads";
    }
  }
}

TEST(SameBits, AloneOrAmongOtherMembers) {
  const Problem problem({7, {33, 20}, 1}, 700);
  const std::vector<Member> members = {
      problem.member({.seed = 1, .batch_size = 256}),
      problem.member({.seed = 2, .epochs = 3, .batch_size = 256, .dropout = 0}),
      problem.member({.seed = 3, .batch_size = 700, .learning_rate = 0.3, .patience = 2}),
      problem.member({.seed = 4, .batch_size = 64, .learning_rate = 1e30}),
      problem.member(
          {.epochs = 20, .batch_size = 100, .weight_decay = 0.1, .schedule = Schedule::kCosine, .warmup = 0.1})};
  std::vector<Trace> alone(members.size());
  for (std::size_t i = 0; i < members.size(); ++i) alone[i] = train(*problem.engine({members[i]}, 1), {60})[0];
  ASSERT_EQ(alone[1].status, Status::kFinished);
  ASSERT_EQ(alone[2].status, Status::kStoppedEarly);
  ASSERT_EQ(alone[3].status, Status::kDiverged);

  for (const int threads : {1, 2, 3, 8}) {
    const std::vector<Trace> together = train(*problem.engine(members, threads), {7, 53});
    for (const int i : {0, 1, 2, 4}) EXPECT_TRUE(together[i] == alone[i]) << "member " << i << ", threads " << threads;
    EXPECT_EQ(together[3].status, Status::kDiverged);
    EXPECT_EQ(together[3].steps, alone[3].steps);
  }
}

TEST(SameBits, HoweverTheStepsAreCutAndAfterMovingToANewEngine) {
  const Problem problem({7, {33, 20}, 1}, 700);
  const Member member = problem.member({.batch_size = 200, .learning_rate = 0.05, .patience = 50});
  const Trace whole = train(*problem.engine({member}, 2), {41})[0];
  ASSERT_EQ(whole.losses.size(), 20U);
  EXPECT_TRUE(train(*problem.engine({member}, 2), {1, 2, 1, 13, 24})[0] == whole);

  const auto before = problem.engine({member}, 1);
  const auto after = problem.engine({member}, 2);
  const Trace first = train(*before, {18})[0];  // In the middle of an epoch.
  after->set_state(0, before->state(0));
  Trace joined = train(*after, {23})[0];
  joined.losses.insert(joined.losses.begin(), first.losses.begin(), first.losses.end());
  EXPECT_TRUE(joined == whole);
}

TEST(Predict, GivesTheValidationLossAndTheSameBitsForARowInAnyCompany) {
  const Problem problem({19, {50, 17}, 3}, 100);
  const Trace trace = train(*problem.engine({problem.member({})}, 1), {3})[0];
  const std::vector<float> weights(trace.weights.begin(), trace.weights.end());
  Dataset unlabelled = problem.data;
  unlabelled.y.clear();
  const std::vector<float> all = predict_on_cpu(unlabelled, problem.shape, weights, *problem.val, 3);
  ASSERT_EQ(all.size(), 3U * kValRows);
  double squared_error = 0;
  for (int i = 0; i < kValRows; ++i) {
    const RowIndex row = (*problem.val)[i];
    const std::vector<float> one = predict_on_cpu(unlabelled, problem.shape, weights, {&row, 1}, 1);
    EXPECT_TRUE(std::equal(one.begin(), one.end(), all.begin() + 3 * i)) << "row " << row;
    for (int j = 0; j < 3; ++j) squared_error += std::pow(one[j] - problem.data.y[3 * row + j], 2);
  }
  EXPECT_NEAR(squared_error / (3 * kValRows), trace.losses.back(), 1e-6);
  EXPECT_TRUE(predict_on_cpu(unlabelled, problem.shape, weights, {}, 2).empty());
}

// ---- Each SIMD level ----

std::vector<const Kernels*> levels_to_test() {
  std::vector<const Kernels*> levels = runnable_kernels();
#ifdef __x86_64__
  if (levels.size() > 1) levels.push_back(&sixteen_lanes_kernels());
#endif
  return levels;
}

class SimdLevel : public testing::TestWithParam<const Kernels*> {};
INSTANTIATE_TEST_SUITE_P(, SimdLevel, testing::ValuesIn(levels_to_test()),
                         [](const auto& level) { return std::string(level.param->name); });

// NaN where either holds one, and so never below a tolerance.
double relative_distance(const std::vector<double>& actual, const std::vector<double>& expected) {
  double difference = 0;
  for (std::size_t i = 0; i < expected.size(); ++i) difference += std::pow(actual.at(i) - expected[i], 2);
  return std::sqrt(difference / std::inner_product(expected.begin(), expected.end(), expected.begin(), 0.0));
}

TEST_P(SimdLevel, FollowsTheReference) {
  // Widths of 1 to 9 panels, and tiles of 64, 11 and 8 rows, reach every size of register block.
  for (const Shape& shape : {Shape{1, {1}, 1}, Shape{33, {130, 111}, 1}, Shape{5, {47, 16, 90}, 19}}) {
    const Problem problem(shape, 147);
    const Member member = problem.member({.seed = 0x123456789aULL, .batch_size = 139, .weight_decay = 0.5});
    const Trace expected = train(*make_reference_engine(problem.data, shape, {member}), {4})[0];
    const Trace actual = train(*make_cpu_engine(problem.data, shape, {member}, 1, *GetParam()), {4})[0];
    EXPECT_LT(relative_distance(actual.losses, expected.losses), 1e-6) << shape.describe();
    EXPECT_LT(relative_distance(actual.first_moment, expected.first_moment), 1e-5) << shape.describe();
    EXPECT_LT(relative_distance(actual.weights, expected.weights), 1e-5) << shape.describe();
    EXPECT_TRUE(train(*make_cpu_engine(problem.data, shape, {member}, 2, *GetParam()), {4})[0] == actual);
  }
}

TEST_P(SimdLevel, DropsExactlyWhatTheSharedFunctionDoes) {
  constexpr int kUnits = 3 * kPanel;
  constexpr std::uint64_t kSeed = 0xfedcba98f7654321ULL;
  constexpr std::int64_t kStep = 0x3ffffffffLL;
  // The last two lie on either side of one draw.
  const std::uint32_t draw = dropout_draws(kSeed, kStep, 15, 0, 5, 0).word[0] & 0xffffU;
  for (const std::uint32_t threshold : {13107U, 50000U, 65536U, draw, draw + 1}) {
    std::vector<float> values(2 * kSlabRows * kUnits, 1);
    GetParam()->drop({{values.data(), kUnits, kPanel}, nullptr, 2, 3, 5, 15, kSeed, kStep, threshold});
    for (int i = 0; i < std::ssize(values); ++i) {
      const bool kept = dropout_keeps(kSeed, kStep, 15, i % kUnits, 5 * kSlabRows + i / kUnits, threshold);
      ASSERT_EQ(values[i], kept ? 1 : 0) << "row " << i / kUnits << ", unit " << i % kUnits;
    }
  }
}

TEST_P(SimdLevel, ReluPassesNanOn) {
  const Problem problem({3, {4, 4}, 1}, 10);
  const auto engine = make_cpu_engine(problem.data, problem.shape, {problem.member({.dropout = 0})}, 1, *GetParam());
  MemberState state = engine->state(0);
  state.weights[0] = NAN;
  engine->set_state(0, state);
  const Trace trace = train(*engine, {5})[0];
  EXPECT_EQ(trace.status, Status::kDiverged);
  EXPECT_EQ(trace.steps, 1);
}

// ---- Steadiness and use of resources ----

TEST(Steadiness, MomentsOfDeadUnitsNeverBecomeSubnormal) {
  const Problem problem({3, {4}, 1}, 200);
  for (const int members : {1, 2}) {  // Threads that share a member, and threads with one each.
    const auto engine = problem.engine(std::vector<Member>(members, problem.member({})), 2);
    MemberState state = engine->state(0);
    state.weights[problem.shape.layers()[0].bias_offset] = -1000;
    state.first_moment.assign(state.weights.size(), 1e-37);
    for (int i = 0; i < members; ++i) engine->set_state(i, state);
    for (const Trace& trace : train(*engine, {40})) {
      EXPECT_NE(std::fpclassify(static_cast<float>(trace.first_moment[0])), FP_SUBNORMAL);  // Unflushed: 1.5e-39.
    }
  }
}

TEST(Steadiness, TheCallersFloatingPointModeIsNeitherUsedNorChanged) {
  const Problem problem({3, {20}, 1}, 200);
  const Trace expected = train(*problem.engine({problem.member({})}, 1), {5})[0];
  const auto engine = problem.engine({problem.member({})}, 2);
  std::fesetround(FE_UPWARD);
  const Trace actual = train(*engine, {5})[0];
  const volatile float smallest_normal = std::numeric_limits<float>::min();
  const volatile float rounded = 1 + smallest_normal;
  std::fesetround(FE_TONEAREST);
  EXPECT_TRUE(actual == expected);
  EXPECT_GT(rounded, 1);
  EXPECT_GT(smallest_normal / 2, 0);
}

TEST(Steadiness, StepsAndEpochsAllocateNothing) {
  const Problem problem({7, {33, 20}, 1}, 700);
  const auto engine = problem.engine({problem.member({.batch_size = 256, .patience = 1000})}, 2);
  const auto allocations_in = [&](int steps) {
    engine->submit(steps);
    const int before = allocations;
    engine->collect();
    return allocations - before;
  };
  EXPECT_EQ(allocations_in(300), allocations_in(3));
}

std::int64_t multiplications = 0;
std::int64_t masks = 0;

template <auto Kernel>
void counted(const Product& product) {
  multiplications += std::int64_t{product.rows} * product.depth * product.panels * kPanel;
  (baseline_kernels().*Kernel)(product);
}

TEST(Validation, TakesUnderHalfTheMultiplicationsOfTrainingAndNoDropout) {
  Kernels counting = baseline_kernels();
  counting.assign = counted<&Kernels::assign>;
  counting.accumulate = counted<&Kernels::accumulate>;
  counting.forward = counted<&Kernels::forward>;
  counting.backward = counted<&Kernels::backward>;
  counting.drop = [](const Dropout& job) { masks += job.slabs; };
  const Problem problem({30, {128, 128}, 1}, kValRows);
  const auto epoch_with = [&](const RowList& val) {
    multiplications = masks = 0;
    train(*make_cpu_engine(problem.data, problem.shape, {{{}, problem.train, val}}, 1, counting), {1});
    return std::pair(multiplications, masks);
  };
  const auto [training, training_masks] = epoch_with(make_row_list());
  const auto [both, both_masks] = epoch_with(problem.val);
  EXPECT_GT(both, training);
  EXPECT_LT(both - training, training / 2);
  EXPECT_EQ(both_masks, training_masks);
}

TEST(Resources, StartsNoMoreThreadsThanAllowedOrOfUse) {
  const auto count_threads = [] { return std::distance(std::filesystem::directory_iterator("/proc/self/task"), {}); };
  const Problem problem({3, {4}, 1}, 4000);
  std::vector<std::unique_ptr<Engine>> engines;  // Kept, as a joined thread can linger in /proc.
  const auto helpers_for = [&](int members, int batch, int threads) {
    const auto before = count_threads();
    engines.push_back(problem.engine(std::vector<Member>(members, problem.member({.batch_size = batch})), threads));
    train(*engines.back(), {2});
    return count_threads() - before;
  };
  EXPECT_EQ(helpers_for(5, 4000, 1), 0);
  EXPECT_EQ(helpers_for(1, 4000, 3), 2);
  EXPECT_EQ(helpers_for(5, 4000, 3), 2);
  EXPECT_EQ(helpers_for(1, 32, 1000), 0);
}

TEST(Resources, RefusesAPlanThatHostMemoryCannotHold) {
  const Problem problem({3, std::vector<int>(kMaxHiddenLayers, kMaxHiddenWidth), 1}, 10);
  try {
    (void)problem.engine(std::vector<Member>(10000, problem.member({})), 1);
    FAIL() << "40 TB were granted";
  } catch (const Error& error) {
    EXPECT_TRUE(std::string(error.what()).starts_with("not enough host memory: training 10000 x 3-4096"))
        << error.what();
  }
}

}  // namespace
}  // namespace mlptrain::cpu
