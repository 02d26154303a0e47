#pragma once

#include <atomic>
#include <thread>
#include <vector>

namespace mlptrain {

// A fork-join pool that keeps its speed on a crowded machine. OpenMP ends each region with a barrier, which waits for
// every thread, even one that is off its core and has done nothing. Here the caller works too, and waits only for tasks
// that were actually taken. Waiting threads offer their core to others, and soon sleep.
class ThreadPool {
 public:
  explicit ThreadPool(int threads);  // `threads` includes the caller. Throws Error if they cannot be started.
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;
  ~ThreadPool() { stop(); }

  [[nodiscard]] int size() const { return static_cast<int>(helpers_.size()) + 1; }

  // Calls task(index, thread) for each index below `count`, with thread below size(), and returns when all are done.
  // Tasks are taken in order. They must not throw, or call run.
  template <class Task>
  void run(int count, const Task& task) {
    run({count, &task,
         [](const void* closure, int index, int thread) { (*static_cast<const Task*>(closure))(index, thread); }});
  }

 private:
  struct Job {
    int count;
    const void* closure;
    void (*call)(const void* closure, int index, int thread);
  };

  void run(const Job& job);
  void take_tasks(int thread);
  void serve(int thread);
  void stop();

  Job job_{};                     // Read only by a thread that holds one of its tasks.
  std::atomic<int> untaken_ = 0;  // Tasks that no thread has taken yet. A negative count stops the pool.
  std::atomic<int> unfinished_ = 0;
  std::vector<std::thread> helpers_;
};

}  // namespace mlptrain
