// Sharing the work of loading among threads.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>

#include "core/thread_pool.hpp"

namespace mlptrain {

// If a thread sets this, loading calls it there before each stage of its work. It may throw, to end the work.
inline thread_local std::function<void()> before_loading_stage;

// A thread pool for tasks that may throw. Its threads start when there is first more than one task.
class Workers {
 public:
  explicit Workers(int threads);
  Workers(int threads, std::int64_t cells);  // Uses one thread if the cells are too few to repay starting more.

  [[nodiscard]] int size() const { return threads_; }

  // Calls task(index) for each index below `count`. If any throw, it rethrows the exception of the lowest index.
  void for_each(std::size_t count, const std::function<void(std::size_t)>& task);

 private:
  int threads_;
  std::unique_ptr<ThreadPool> pool_;
};

}  // namespace mlptrain
