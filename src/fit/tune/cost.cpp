#include "fit/tune/cost.hpp"

#include <algorithm>
#include <numeric>

#include "core/random.hpp"

namespace mlptrain {

// On a card, a job's networks have equal shares of the multiprocessors and take their steps together, so a step lasts
// as long as that of the slowest network that is still running.
CostModel::Job CostModel::job_at(const Wave& wave, std::size_t first_network) const {
  const std::size_t count = std::min(capacity_.job_networks, wave.candidates.size() * wave.copies - first_network);
  const auto workers = std::max<std::int64_t>(1, capacity_.multiprocessors / count);
  std::vector<std::pair<std::int64_t, double>> loads;  // Each network's steps, and the work of one.
  for (std::size_t i = first_network; i < first_network + count; ++i) {
    const Candidate& each = wave.candidates[i / wave.copies];
    const std::int64_t rows = each.epoch_rows(wave.rows), batch = std::min(each.settings.batch_size, rows);
    if (capacity_.multiprocessors == 0)
      return {{each.architecture, 1}, each.row_work * static_cast<double>(rows * each.whole_epochs()), 1};
    loads.emplace_back(each.whole_epochs() * ceil_div(rows, batch),
                       each.row_work * round_up<std::int64_t>(ceil_div(batch, workers), kSlabRows));
  }
  std::ranges::sort(loads, std::greater());
  double work = 0;
  for (double slowest = 0; const auto& [steps, step_work] : loads) {
    work += std::max(0.0, step_work - slowest) * static_cast<double>(steps);
    slowest = std::max(slowest, step_work);
  }
  return {{{}, count}, work, static_cast<double>(count)};
}

void CostModel::record(const Wave& wave, const JobTime& time) {
  const Job job = job_at(wave, time.first_network);
  // A shared machine's speed changes, and planning too much loses more than planning too little.
  const double measured = time.training_seconds / job.work;
  double& known = seconds_per_work_[job.kind];
  known = std::max(measured, std::midpoint(known, measured));
  setup_seconds_per_network_ = time.setup_seconds / job.networks;
}

double CostModel::seconds_per_work(const Kind& kind) const {
  if (seconds_per_work_.contains(kind)) return seconds_per_work_.at(kind);
  double slowest = 0;
  for (const auto& [other, seconds] : seconds_per_work_) slowest = std::max(slowest, seconds);
  return slowest;
}

double CostModel::seconds_for(const Wave& wave) const {
  std::vector<double> busy(capacity_.runners);
  for (std::size_t first = 0; first < wave.candidates.size() * wave.copies; first += capacity_.job_networks) {
    const Job job = job_at(wave, first);
    *std::ranges::min_element(busy) +=
        job.work * seconds_per_work(job.kind) + job.networks * setup_seconds_per_network_;
  }
  return std::ranges::max(busy);
}

// A prediction takes a third of the products of training, so half of its time leaves a margin.
double CostModel::seconds_to_predict(double multiplications) const {
  return multiplications / 2 * seconds_per_work({}) / capacity_.networks_at_once();
}

}  // namespace mlptrain
