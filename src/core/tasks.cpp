#include "core/tasks.hpp"

#include <algorithm>
#include <atomic>

namespace mlptrain {

void run_tasks(int threads, const Tasks& tasks) {
  std::vector<std::packaged_task<void()>> jobs(tasks.begin(), tasks.end());
  std::atomic<std::size_t> next = 0;
  const auto work = [&] {
    for (std::size_t i = next++; i < jobs.size(); i = next++) jobs[i]();
  };
  std::vector<std::future<void>> helpers(std::max(0, std::min(threads, static_cast<int>(jobs.size())) - 1));
  for (std::future<void>& helper : helpers) helper = start_task(true, work);
  work();
  helpers.clear();  // Waits for them.
  for (std::packaged_task<void()>& job : jobs) job.get_future().get();
}

}  // namespace mlptrain
