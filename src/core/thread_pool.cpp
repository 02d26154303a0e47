#include "core/thread_pool.hpp"

#include <fmt/core.h>

#include <chrono>
#include <system_error>

#include "core/setting.hpp"
#include "mlptrain/error.hpp"

namespace mlptrain {
namespace {

// A waiting thread polls this long before it sleeps. The usual wait is about this: one tile of the default model.
constexpr std::chrono::microseconds kPollingTime{250};

// This avoids a condition variable, since glibc's can block the signalling thread until threads woken earlier have run.
template <class Condition>
void wait_until(const std::atomic<int>& counter, const Condition& holds) {
  const auto deadline = std::chrono::steady_clock::now() + kPollingTime;
  for (int value = counter; !holds(value); value = counter) {
    if (std::chrono::steady_clock::now() < deadline) {
      std::this_thread::yield();
    } else {
      counter.wait(value);
    }
  }
}

}  // namespace

ThreadPool::ThreadPool(int threads) {
  try {
    for (int thread = 1; thread < threads; ++thread) helpers_.emplace_back(&ThreadPool::serve, this, thread);
  } catch (const std::system_error& error) {
    stop();
    throw Error(
        fmt::format("cannot start {} threads ({}); pass a smaller {}", threads, error.what(), setting("threads")));
  }
}

void ThreadPool::run(const Job& job) {
  if (helpers_.empty() || job.count <= 1) {
    for (int index = 0; index < job.count; ++index) job.call(job.closure, index, 0);
    return;
  }
  job_ = job;
  unfinished_ = job.count;
  untaken_ = job.count;
  untaken_.notify_all();
  take_tasks(0);
  wait_until(unfinished_, [](int tasks) { return tasks == 0; });
}

void ThreadPool::take_tasks(int thread) {
  for (int left = untaken_; left > 0;) {
    // If a new job starts between the load and this exchange, the thread simply takes one of its tasks.
    if (!untaken_.compare_exchange_weak(left, left - 1)) continue;
    job_.call(job_.closure, job_.count - left, thread);
    if (--unfinished_ == 0 && thread != 0) unfinished_.notify_all();
    left = untaken_;
  }
}

void ThreadPool::serve(int thread) {
  while (untaken_ >= 0) {
    take_tasks(thread);
    wait_until(untaken_, [](int tasks) { return tasks != 0; });
  }
}

void ThreadPool::stop() {
  untaken_ = -1;
  untaken_.notify_all();
  for (std::thread& helper : helpers_) helper.join();
}

}  // namespace mlptrain
