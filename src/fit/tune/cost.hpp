// How long candidates will take to train, from how long earlier ones took. It touches no device and no clock.
#pragma once

#include <map>
#include <utility>
#include <vector>

#include "fit/tune/portfolio.hpp"

namespace mlptrain {

// Candidates that are trained together, each as `copies` networks with `rows` to learn from.
struct Wave {
  std::vector<Candidate> candidates;
  std::size_t copies;
  std::int64_t rows;
};

// A device cuts a wave's networks into jobs, in order, and each runner takes one job after another. The CPU has a
// runner for each thread, and jobs of one network. A card is one runner, whose jobs have as many networks as it holds.
struct Capacity {
  int runners = 1;
  std::size_t job_networks = 1;
  int multiprocessors = 0;  // The CPU has none.

  [[nodiscard]] int networks_at_once() const { return std::max(runners, multiprocessors / 2); }
};

struct JobTime {
  std::size_t first_network;
  double training_seconds, setup_seconds;
};

class CostModel {
 public:
  explicit CostModel(const Capacity& capacity) : capacity_(capacity) {}

  [[nodiscard]] const Capacity& capacity() const { return capacity_; }
  void record(const Wave& wave, const JobTime& time);
  [[nodiscard]] double seconds_for(const Wave& wave) const;
  [[nodiscard]] double seconds_to_predict(double multiplications) const;

 private:
  // Jobs of one kind share a measured speed: on the CPU those of an architecture, on a card those of so many networks.
  using Kind = std::pair<Architecture, std::size_t>;
  struct Job {
    Kind kind;
    double work, networks;
  };

  [[nodiscard]] Job job_at(const Wave& wave, std::size_t first_network) const;
  [[nodiscard]] double seconds_per_work(const Kind& kind) const;  // An unmeasured kind counts as the slowest.

  Capacity capacity_;
  std::map<Kind, double> seconds_per_work_;
  double setup_seconds_per_network_ = 0;
};

}  // namespace mlptrain
