#pragma once

#include <array>
#include <chrono>
#include <utility>

namespace mlptrain {

// Seconds by phase, over all the processes that have worked on a run. No two phases overlap.
struct Timings {
  double load = 0;
  double setup = 0;  // Choosing the device, uploading, allocating.
  double train = 0;
  double validation = 0;
  double checkpoint = 0;
  double eval = 0;
  double total = 0;
};

// The phases, under the names that the stored files give them.
inline constexpr std::array<std::pair<const char*, double Timings::*>, 7> kPhases = {{
    {"load", &Timings::load},
    {"setup", &Timings::setup},
    {"train", &Timings::train},
    {"validation", &Timings::validation},
    {"checkpoint", &Timings::checkpoint},
    {"eval", &Timings::eval},
    {"total", &Timings::total},
}};

inline Timings operator+(Timings sum, const Timings& more) {
  for (const auto& [name, phase] : kPhases) sum.*phase += more.*phase;
  return sum;
}

class Stopwatch {
 public:
  [[nodiscard]] double seconds() const { return std::chrono::duration<double>(Clock::now() - start_).count(); }

  // Returns the seconds so far, and starts again.
  double lap() {
    const Clock::time_point earlier = std::exchange(start_, Clock::now());
    return std::chrono::duration<double>(start_ - earlier).count();
  }

 private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point start_ = Clock::now();
};

}  // namespace mlptrain
