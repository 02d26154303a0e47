// Giving up and taking the GIL, also while the interpreter exits under a daemon thread. Python ends such a thread as
// soon as it asks for the GIL, which would abort the process amid C++ code. So the thread sleeps for good instead.
#pragma once

#include <nanobind/nanobind.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <optional>
#include <thread>

namespace mlptrain::python {

inline std::atomic<std::thread::id> exiting_thread;
inline std::atomic<int> calls_at_work = 0;

inline void sleep_if_exiting() {
  const std::thread::id exiting = exiting_thread;
  if (exiting == std::thread::id() || exiting == std::this_thread::get_id()) return;
  --calls_at_work;
  while (true) pause();
}

class WithoutGil {
 public:
  WithoutGil() {
    ++calls_at_work;
    released_.emplace();
  }
  WithoutGil(const WithoutGil&) = delete;
  WithoutGil& operator=(const WithoutGil&) = delete;
  ~WithoutGil() {
    sleep_if_exiting();
    released_.reset();
    --calls_at_work;
  }

 private:
  std::optional<nanobind::gil_scoped_release> released_;
};

// For use within a WithoutGil.
class WithGil {
  struct Gate {
    Gate() { sleep_if_exiting(); }
  } gate_;
  nanobind::gil_scoped_acquire acquired_;
};

// Python calls this as it begins to exit. It waits for the other threads' work to come to rest.
inline void stop_other_threads() {
  constexpr int kMostWaits = 1000;
  exiting_thread = std::this_thread::get_id();
  const nanobind::gil_scoped_release released;
  for (int i = 0; i < kMostWaits && calls_at_work > 0; ++i) std::this_thread::sleep_for(std::chrono::milliseconds(5));
}

}  // namespace mlptrain::python
