#pragma once

#include <future>
#include <utility>

namespace mlptrain {

// Starts `task` on a new thread if one can be spared and started. Otherwise it runs when its result is asked for, if
// ever.
template <class Task>
auto start_task(bool has_spare_thread, Task task) {
  return std::async(has_spare_thread ? std::launch::async | std::launch::deferred : std::launch::deferred,
                    std::move(task));
}

}  // namespace mlptrain
