#include "core/thread_pool.hpp"

#include <gtest/gtest.h>
#include <pthread.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <thread>

namespace mlptrain {
namespace {

TEST(ThreadPool, RunsEveryTaskOfEveryJobOnce) {
  ThreadPool pool(4);
  std::vector<int> runs(9);
  for (int job = 0; job < 20000; ++job) pool.run(job % 10, [&](int index, int /*thread*/) { ++runs[index]; });
  EXPECT_EQ(runs, (std::vector<int>{18000, 16000, 14000, 12000, 10000, 8000, 6000, 4000, 2000}));
}

// Returns the helper of a pool of two. Neither task ends before both have begun, so it must take part.
pthread_t meet_helper(ThreadPool& pool) {
  pthread_t helper{};
  std::atomic<int> arrived = 0;
  pool.run(2, [&](int /*index*/, int thread) {
    if (thread == 1) helper = pthread_self();
    for (++arrived; arrived < 2;) std::this_thread::yield();
  });
  return helper;
}

std::atomic<bool> helper_is_held = false;

TEST(ThreadPool, DoesNotWaitForAThreadThatIsOffItsCore) {
  ThreadPool pool(2);
  const auto previous = std::signal(SIGUSR1, [](int /*signal*/) {
    for (helper_is_held = true; helper_is_held;) sleep(0);
  });
  pthread_kill(meet_helper(pool), SIGUSR1);
  while (!helper_is_held) std::this_thread::yield();

  int done_by_caller = 0;
  for (int job = 0; job < 100; ++job) pool.run(8, [&](int /*index*/, int thread) { done_by_caller += 1 - thread; });
  EXPECT_EQ(done_by_caller, 800);
  helper_is_held = false;
  meet_helper(pool);
  std::signal(SIGUSR1, previous);
}

TEST(ThreadPool, IdleThreadsGoToSleep) {
  ThreadPool pool(2);
  clockid_t helpers_clock{};
  ASSERT_EQ(pthread_getcpuclockid(meet_helper(pool), &helpers_clock), 0);
  const auto has_run_during_a_pause = [&] {
    timespec before{};
    timespec after{};
    clock_gettime(helpers_clock, &before);
    usleep(20'000);
    clock_gettime(helpers_clock, &after);
    return before.tv_sec != after.tv_sec || before.tv_nsec != after.tv_nsec;
  };
  int pauses = 0;
  while (pauses < 100 && has_run_during_a_pause()) ++pauses;
  EXPECT_LT(pauses, 100);
  meet_helper(pool);  // And they wake again.
}

}  // namespace
}  // namespace mlptrain
