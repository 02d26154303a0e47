// Training many unlike networks at once: on the CPU one for each thread, and on a card as many as it holds.
#pragma once

#include "fit/result.hpp"
#include "fit/tune/cost.hpp"

namespace mlptrain {

struct TrainedNetwork {
  MemberRecord record;
  MemberState state;
  std::string divergence = {};  // Empty unless the network diverged, in which case it has no state.
};

struct WaveLimits {
  std::function<bool()> should_stop, is_late;  // These are asked on the caller's thread, some twenty times a second.
  std::size_t exempt = 0;                      // So many of the first members train however late it is.
  bool shares_threads = false;                 // Spare threads help, and the times then say nothing of other waves.
};

struct WaveResult {
  std::vector<std::optional<TrainedNetwork>> networks;  // None for a member that was cut short.
  std::vector<JobTime> times;                           // Only of the jobs that took all their steps.
};

Capacity capacity_of(TrainingDevice& device, std::span<const Candidate> portfolio);

WaveResult train_wave(TrainingDevice& device, const Capacity& capacity, const std::vector<Member>& members,
                      const WaveLimits& limits);

}  // namespace mlptrain
