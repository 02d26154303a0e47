#pragma once

#include <future>
#include <utility>

namespace mlptrain {

// Starts `task` on a new thread if one can be spared. Otherwise the task runs only when its result is asked for.
template <class Task>
auto start_task(bool has_spare_thread, Task task) {
  return std::async(has_spare_thread ? std::launch::async | std::launch::deferred : std::launch::deferred,
                    std::move(task));
}

}  // namespace mlptrain
