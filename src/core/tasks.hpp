// Independent jobs of some milliseconds or more. Where no thread can be started, the caller does them itself.
#pragma once

#include <functional>
#include <future>
#include <utility>
#include <vector>

namespace mlptrain {

// Starts `task` on a new thread if one can be spared. Otherwise it runs when its result is asked for, if ever.
template <class Task>
auto start_task(bool has_spare_thread, Task task) {
  return std::async(has_spare_thread ? std::launch::async | std::launch::deferred : std::launch::deferred,
                    std::move(task));
}

using Tasks = std::vector<std::function<void()>>;

// Runs every task, on at most `threads` threads including the caller's. Then rethrows the earliest task's exception.
void run_tasks(int threads, const Tasks& tasks);

}  // namespace mlptrain
