// Training many unlike networks at once, and foreseeing how long that takes.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "fit/result.hpp"

namespace mlptrain {

struct TrainedNetwork {
  MemberRecord record;
  MemberState state;
  std::string divergence = {};  // Empty unless it diverged, and then has no state.

  [[nodiscard]] Network network() const { return {record.shape, final_weights(state), record.member.weight}; }
};

// On the CPU each thread takes one network after another. On a GPU, those of one architecture train side by side, and
// the architectures in turn. Either way, a network's result does not depend on when it is trained.
class WaveRunner {
 public:
  explicit WaveRunner(TrainingDevice& device) : device_(device) {}

  [[nodiscard]] int networks_at_once() const;

  // It needs an earlier run.
  [[nodiscard]] double seconds_for(const std::vector<Member>& members) const;
  [[nodiscard]] double seconds_to_predict(double multiplications) const;

  struct Limits {
    std::function<bool()> should_stop, is_late;  // Asked on the caller's thread alone, some twenty times a second.
    std::size_t exempt = 0;                      // So many of the first members train however late it is.
    bool shares_threads = false;                 // Spare threads help. The times then say nothing of later waves.
  };

  // None for a network that was cut short.
  std::vector<std::optional<TrainedNetwork>> run(const std::vector<Member>& members, const Limits& limits);

  void forget_times() { seconds_per_work_.clear(); }

 private:
  struct Job {
    std::vector<std::size_t> members;
    Architecture architecture;
    double work = 0;  // Of the longest.
  };

  [[nodiscard]] std::vector<Job> make_jobs(const std::vector<Member>& members) const;
  [[nodiscard]] int runners() const { return device_.info().gpu ? 1 : device_.info().threads; }
  [[nodiscard]] double seconds_per_work(const Architecture& architecture) const;

  TrainingDevice& device_;
  std::map<Architecture, double> seconds_per_work_;
  double seconds_per_network_ = 0;  // To set one up and to fetch it.
};

}  // namespace mlptrain
