#include "fit/tune_waves.hpp"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cmath>
#include <mutex>
#include <numeric>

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

std::vector<WaveRunner::Job> WaveRunner::make_jobs(const std::vector<Member>& members) const {
  std::vector<Job> jobs;
  for (std::size_t i = 0; i < members.size(); ++i) {
    const Member& member = members[i];
    const auto has_room = [&](const Job& job) {
      return job.architecture == member.architecture && std::ssize(job.members) < device_.concurrent(job.architecture);
    };
    auto job = device_.info().gpu ? std::ranges::find_if(jobs, has_room) : jobs.end();
    if (job == jobs.end()) job = jobs.insert(job, {{}, member.architecture});
    job->members.push_back(i);
    // A card takes about as long over any small batch.
    constexpr double kRowsOfASmallBatch = 256;
    const TrainingConstants recipe = make_constants(member, 1);
    const double rows = device_.info().gpu ? kRowsOfASmallBatch * recipe.steps_per_epoch : recipe.epoch_rows;
    const double work = row_work(device_.shape(member.architecture), recipe.batch_rows) * rows;
    job->work = std::max(job->work, work * static_cast<double>(recipe.epochs));
  }
  return jobs;
}

double WaveRunner::seconds_per_work(const Architecture& architecture) const {
  if (seconds_per_work_.contains(architecture)) return seconds_per_work_.at(architecture);
  double sum = 0;
  for (const auto& [other, seconds] : seconds_per_work_) sum += seconds;
  return sum / static_cast<double>(std::max<std::size_t>(1, seconds_per_work_.size()));
}

double WaveRunner::seconds_for(const std::vector<Member>& members) const {
  std::vector<double> busy(runners());
  for (const Job& job : make_jobs(members)) {
    *std::ranges::min_element(busy) +=
        job.work * seconds_per_work(job.architecture) + seconds_per_network_ * static_cast<double>(job.members.size());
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
    const auto may_go_on = [&] {
      if (polls) poll();
      return !stopped && (!late || job.members.front() < limits.exempt);
    };
    if (!may_go_on()) return;
    std::vector<Member> own;
    own.reserve(job.members.size());
    for (const std::size_t i : job.members) own.push_back(members[i]);
    std::unique_lock lock(mutex);
    const Stopwatch clock;
    Trainer trainer = device_.make_trainer(own, threads_each);
    lock.unlock();
    trainer.run([&] { return may_go_on() ? Next::kGoOn : Next::kPause; });
    for (std::size_t i = 0; i < own.size(); ++i) {
      if (!trainer.records()[i].running()) networks[job.members[i]] = take_network(trainer, i, device_.set().schema);
    }
    if (!trainer.done() || threads_each > 1 || std::ranges::any_of(trainer.records(), &MemberRecord::diverged)) return;
    lock.lock();
    // A shared machine's speed changes, and planning too much loses more than planning too little.
    const double measured = trainer.seconds() / job.work;
    double& known = seconds_per_work_[job.architecture];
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
