#include "fit/tune_waves.hpp"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cmath>
#include <mutex>
#include <numeric>

#include "core/random.hpp"
#include "core/tasks.hpp"
#include "fit/tune_space.hpp"
#include "mlptrain/error.hpp"

namespace mlptrain {
namespace {

TrainedNetwork take_network(Trainer& trainer, std::size_t member, const Schema& schema) {
  TrainedNetwork network = {trainer.records()[member], {}};
  try {
    require_not_diverged({&network.record, 1}, schema);
    network.state = finite_state(trainer, member, schema);
  } catch (const DivergedError& error) {
    network.divergence = error.what();
  }
  return network;
}

}  // namespace

int WaveRunner::networks_at_once() const {
  return device_.info().gpu ? device_.info().gpu->multiprocessors / 2 : runners();
}

double work_on_card(std::vector<Load> networks, int multiprocessors) {
  const int workers = std::max(1, multiprocessors / static_cast<int>(networks.size()));
  std::ranges::sort(networks, std::greater(), &Load::steps);
  double work = 0, slowest_step = 0;
  for (const Load& network : networks) {
    const double step = network.row_work * round_up(ceil_div(network.batch_rows, workers), kSlabRows);
    work += std::max(0.0, step - slowest_step) * static_cast<double>(network.steps);
    slowest_step = std::max(slowest_step, step);
  }
  return work;
}

std::vector<WaveRunner::Job> WaveRunner::make_jobs(const std::vector<Member>& members) const {
  const std::optional<Gpu>& gpu = device_.info().gpu;
  std::size_t room = gpu ? members.size() : 1;
  for (std::size_t i = 0; gpu && i < members.size(); ++i)
    room = std::min<std::size_t>(room, device_.concurrent(members[i].architecture));
  std::vector<Job> jobs;
  for (std::size_t first = 0; first < members.size(); first += room) {
    Job& job = jobs.emplace_back();
    std::vector<Load> loads;
    for (std::size_t i = first; i < std::min(first + room, members.size()); ++i) {
      const TrainingConstants constants = make_constants(members[i], 1);
      const double work = row_work(device_.shape(members[i].architecture), constants.batch_rows);
      job.members.push_back(i);
      job.work = work * constants.epoch_rows * static_cast<double>(constants.epochs);
      loads.push_back({work, constants.batch_rows, constants.epochs * constants.steps_per_epoch});
    }
    job.kind = {gpu ? Architecture() : members[first].architecture, loads.size()};
    if (gpu) job.work = work_on_card(loads, gpu->multiprocessors);
  }
  return jobs;
}

double WaveRunner::seconds_per_work(const Kind& kind) const {
  if (seconds_per_work_.contains(kind)) return seconds_per_work_.at(kind);
  double slowest = 0;
  for (const auto& [other, seconds] : seconds_per_work_) slowest = std::max(slowest, seconds);
  return slowest;
}

double WaveRunner::seconds_for(const std::vector<Member>& members) const {
  std::vector<double> busy(runners());
  for (const Job& job : make_jobs(members)) {
    *std::ranges::min_element(busy) +=
        job.work * seconds_per_work(job.kind) + seconds_per_network_ * static_cast<double>(job.members.size());
  }
  return std::ranges::max(busy);
}

double WaveRunner::seconds_to_predict(double multiplications) const {
  return multiplications / 2 * seconds_per_work({}) / networks_at_once();  // Training takes three products for one.
}

std::vector<std::optional<TrainedNetwork>> WaveRunner::run(const std::vector<Member>& members, const Limits& limits) {
  const std::vector<Job> jobs = make_jobs(members);
  const int count = std::min(runners(), static_cast<int>(jobs.size()));
  const int threads_each = limits.shares_threads ? runners() / count : 1;
  std::vector<std::optional<TrainedNetwork>> networks(members.size());
  std::atomic<std::size_t> next = 0;
  std::atomic<bool> stopped = false, late = false;
  std::mutex mutex;  // For the device's tables and the times.
  const auto poll = [&] {
    if (limits.should_stop()) stopped = true;
    if (limits.is_late()) late = true;
  };
  const auto run_job = [&](const Job& job, bool polls) {
    const auto may_go_on = [&](bool is_exempt) {
      if (polls) poll();
      return !stopped && (!late || is_exempt);
    };
    const std::size_t exempt = std::ranges::count_if(job.members, [&](std::size_t i) { return i < limits.exempt; });
    if (!may_go_on(exempt > 0)) return;
    std::vector<Member> own;
    own.reserve(job.members.size());
    for (const std::size_t i : job.members) own.push_back(members[i]);
    std::unique_lock lock(mutex);
    const Stopwatch clock;
    Trainer trainer = device_.make_trainer(own, threads_each);
    lock.unlock();
    trainer.run([&] {
      const bool is_exempt = std::ranges::any_of(trainer.records().first(exempt), &MemberRecord::running);
      return may_go_on(is_exempt) ? Next::kGoOn : Next::kPause;
    });
    for (std::size_t i = 0; i < own.size(); ++i) {
      if (!trainer.records()[i].running()) networks[job.members[i]] = take_network(trainer, i, device_.set().schema);
    }
    if (!trainer.done() || threads_each > 1 || std::ranges::any_of(trainer.records(), &MemberRecord::diverged)) return;
    lock.lock();
    // A shared machine's speed changes, and planning too much loses more than planning too little.
    const double measured = trainer.seconds() / job.work;
    double& known = seconds_per_work_[job.kind];
    known = std::max(measured, std::midpoint(known, measured));
    seconds_per_network_ = (clock.seconds() - trainer.seconds()) / static_cast<double>(own.size());
  };
  const auto serve = [&](bool polls) {
    for (std::size_t job = next++; job < jobs.size(); job = next++) run_job(jobs[job], polls);
  };

  std::vector<std::future<void>> helpers;
  for (int i = 1; i < count; ++i) helpers.push_back(start_task(true, [&] { serve(false); }));
  try {
    serve(true);
    for (std::future<void>& helper : helpers) {
      while (helper.wait_for(std::chrono::milliseconds(50)) == std::future_status::timeout) poll();
      helper.get();
    }
  } catch (...) {
    stopped = true;  // The helpers' futures wait for them.
    throw;
  }
  return networks;
}

}  // namespace mlptrain
