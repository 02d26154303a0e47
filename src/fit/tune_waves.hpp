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

// What training one network asks of a device.
struct Load {
  double row_work;
  int batch_rows;
  std::int64_t steps;
};

// The work on the longest path through a card on which these networks train together. Each has an equal share of the
// multiprocessors, and all take their steps together, so a step lasts as long as that of the slowest that still runs.
double work_on_card(std::vector<Load> networks, int multiprocessors);

// On the CPU each thread takes one network after another. On a GPU all train at once, as far as the card holds them.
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
  // Jobs of one kind share a measured speed: on the CPU those of an architecture, on a GPU those of so many networks.
  using Kind = std::pair<Architecture, std::size_t>;

  struct Job {
    std::vector<std::size_t> members;
    Kind kind = {};
    double work = 0;
  };

  [[nodiscard]] std::vector<Job> make_jobs(const std::vector<Member>& members) const;
  [[nodiscard]] int runners() const { return device_.info().gpu ? 1 : device_.info().threads; }
  [[nodiscard]] double seconds_per_work(const Kind& kind) const;

  TrainingDevice& device_;
  std::map<Kind, double> seconds_per_work_;
  double seconds_per_network_ = 0;  // To set one up and to fetch it.
};

}  // namespace mlptrain
