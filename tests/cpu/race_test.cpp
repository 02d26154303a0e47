// The thread pool, and the cpu engine on it, under ThreadSanitizer: a report fails the program.
#include <gtest/gtest.h>

#include <atomic>
#include <numeric>
#include <thread>

#include "core/thread_pool.hpp"
#include "engines/cpu/cpu_engine.hpp"
#include "engines/reference/problem.hpp"

namespace mlptrain {
namespace cpu {
const Kernels& instrumented_kernels();
}

namespace {

// Runs task(index) once on each thread of the pool. The tasks meet through relaxed accesses, which order nothing, so
// any ordering that the sanitizer sees is the pool's own.
template <class Task>
void on_every_thread(ThreadPool& pool, const Task& task) {
  std::atomic<int> arrived = 0;
  pool.run(pool.size(), [&](int index, int /*thread*/) {
    arrived.fetch_add(1, std::memory_order_relaxed);
    while (arrived.load(std::memory_order_relaxed) < pool.size()) std::this_thread::yield();
    task(index);
  });
}

TEST(Races, TasksSeeWhatCameBeforeAndTheCallerSeesWhatTheyWrote) {
  ThreadPool pool(3);
  std::vector<int> counts(3);
  for (int job = 0; job < 100; ++job) {
    on_every_thread(pool, [&](int index) { counts[(index + job) % 3] += job; });
    if (job % 25 == 0) std::this_thread::sleep_for(std::chrono::milliseconds(2));  // The helpers fall asleep.
    for (int& count : counts) ++count;
  }
  EXPECT_EQ(counts, std::vector(3, 5050));
}

TEST(Races, JobsOfAnySizeFollowEachOtherAndPoolsComeAndGo) {
  int total = 0;
  for (int round = 0; round < 20; ++round) {
    ThreadPool pool(4);
    std::vector<int> runs(9);
    for (int job = 0; job < 10 * round; ++job) pool.run(job % 10, [&](int index, int /*thread*/) { ++runs[index]; });
    total += std::accumulate(runs.begin(), runs.end(), 0);
  }
  EXPECT_EQ(total, 190 * 45);
}

// One member shares its tiles among the threads; five take a thread each, and the odd one out shares its tiles.
TEST(Races, TheCpuEngineGivesTheBitsOfOneThread) {
  const Problem problem = make_problem({{7, {33, 20}, 2}, 700, 300, {.batch_size = 400, .patience = 9}});
  for (const int count : {1, 5}) {
    const auto weights_with = [&](int threads) {
      const auto engine = make_cpu_engine(problem.data, problem.shape, std::vector(count, problem.member), threads,
                                          cpu::instrumented_kernels());
      for (int chunk = 0; chunk < 2; ++chunk) {
        engine->submit(4);
        engine->collect();
      }
      return engine->state(count - 1).weights;
    };
    EXPECT_EQ(weights_with(4), weights_with(1));
  }
  const std::vector<float> weights = initial_weights(problem.shape, 0);
  EXPECT_EQ(predict_on_cpu(problem.data, problem.shape, weights, *problem.member.train_rows, 4),
            predict_on_cpu(problem.data, problem.shape, weights, *problem.member.train_rows, 1));
}

// CTest runs this one apart, and passes it only if the sanitizer reports the race.
TEST(Races, DISABLED_TwoTasksWriteOneVariable) {
  ThreadPool pool(2);
  int shared = 0;
  on_every_thread(pool, [&](int index) { shared += index; });
}

}  // namespace
}  // namespace mlptrain
