#pragma once

#include <array>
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

// As the stored files name them.
inline constexpr std::array<std::pair<const char*, double Timings::*>, 7> kPhases = {{
    {"load", &Timings::load},
    {"setup", &Timings::setup},
    {"train", &Timings::train},
    {"validation", &Timings::validation},
    {"checkpoint", &Timings::checkpoint},
    {"eval", &Timings::eval},
    {"total", &Timings::total},
}};

}  // namespace mlptrain
