#include "engines/cpu/thread_pool.hpp"

#include <fmt/core.h>

#include <chrono>
#include <system_error>

#include "mlptrain/error.hpp"

namespace mlptrain::cpu {
namespace {

// About the time of one tile of the default model, which is how long a thread waits at the end of a job.
constexpr std::chrono::microseconds kPollingTime{250};

}  // namespace

ThreadPool::ThreadPool(int threads) {
  try {
    for (int thread = 1; thread < threads; ++thread) helpers_.emplace_back(&ThreadPool::serve, this, thread);
  } catch (const std::system_error& error) {
    stop();
    throw Error(fmt::format("cannot start {} threads ({}); pass a smaller --threads", threads, error.what()));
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
  wake(posted_);
  take_tasks(0);
  wait(finished_, [this] { return unfinished_ == 0; });
}

void ThreadPool::take_tasks(int thread) {
  for (int left = untaken_; left > 0;) {
    // Should a whole job pass between the load and this exchange, the task taken is simply one of the next job.
    if (!untaken_.compare_exchange_weak(left, left - 1)) continue;
    job_.call(job_.closure, job_.count - left, thread);
    if (--unfinished_ == 0 && thread != 0) wake(finished_);
    left = untaken_;
  }
}

void ThreadPool::serve(int thread) {
  while (!stopping_) {
    take_tasks(thread);
    wait(posted_, [this] { return untaken_ > 0 || stopping_; });
  }
}

void ThreadPool::stop() {
  stopping_ = true;
  wake(posted_);
  for (std::thread& helper : helpers_) helper.join();
}

template <class Condition>
void ThreadPool::wait(std::condition_variable& signal, const Condition& condition) {
  const auto deadline = std::chrono::steady_clock::now() + kPollingTime;
  while (!condition()) {
    if (std::chrono::steady_clock::now() > deadline) {
      std::unique_lock lock(mutex_);
      signal.wait(lock, condition);
      return;
    }
    std::this_thread::yield();
  }
}

void ThreadPool::wake(std::condition_variable& signal) {
  // Whoever found the condition false under the lock is asleep by the time that the lock is free again.
  {
    const std::scoped_lock lock(mutex_);
  }
  signal.notify_all();
}

}  // namespace mlptrain::cpu
