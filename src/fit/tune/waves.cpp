#include "fit/tune/waves.hpp"

#include <algorithm>
#include <atomic>
#include <mutex>

#include "core/tasks.hpp"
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

Capacity capacity_of(TrainingDevice& device, std::span<const Candidate> portfolio) {
  if (!device.info().gpu) return {device.info().threads};
  Capacity card = {1, SIZE_MAX, device.info().gpu->multiprocessors};
  for (const Candidate& each : portfolio)
    card.job_networks = std::min<std::size_t>(card.job_networks, device.concurrent(each.architecture));
  return card;
}

WaveResult train_wave(TrainingDevice& device, const Capacity& capacity, const std::vector<Member>& members,
                      const WaveLimits& limits) {
  const int runners = std::min<int>(capacity.runners, ceil_div(members.size(), capacity.job_networks));
  WaveResult result = {std::vector<std::optional<TrainedNetwork>>(members.size()), {}};
  std::atomic<std::size_t> next_job = 0;
  std::atomic<bool> stopped = false, late = false;
  std::mutex mutex;  // It guards the device's tables and the times.
  const auto poll = [&] {
    if (limits.should_stop()) stopped = true;
    if (limits.is_late()) late = true;
  };
  const auto run_job = [&](std::size_t first, bool polls) {
    const std::size_t count = std::min(capacity.job_networks, members.size() - first);
    const std::size_t exempt = std::clamp(limits.exempt, first, first + count) - first;
    const auto may_go_on = [&](bool is_exempt) {
      if (polls) poll();
      return !stopped && (!late || is_exempt);
    };
    if (!may_go_on(exempt > 0)) return;
    std::unique_lock lock(mutex);
    const Stopwatch clock;
    Trainer trainer = device.make_trainer({members.begin() + first, members.begin() + first + count},
                                          limits.shares_threads ? capacity.runners / runners : 1);
    lock.unlock();
    const std::span<const MemberRecord> records = trainer.records();
    trainer.run([&] {
      return may_go_on(std::ranges::any_of(records.first(exempt), &MemberRecord::running)) ? Next::kGoOn : Next::kPause;
    });
    for (std::size_t i = 0; i < count; ++i) {
      if (!records[i].running()) result.networks[first + i] = take_network(trainer, i, device.set().schema);
    }
    if (!trainer.done() || std::ranges::all_of(records, &MemberRecord::diverged)) return;
    lock.lock();
    result.times.push_back({first, trainer.seconds(), clock.seconds() - trainer.seconds()});
  };
  const auto serve = [&](bool polls) {
    for (std::size_t first = 0; (first = capacity.job_networks * next_job++) < members.size();) run_job(first, polls);
  };

  std::vector<std::future<void>> helpers;
  for (int i = 1; i < runners; ++i) helpers.push_back(start_task(true, [&] { serve(false); }));
  try {
    serve(true);
    for (std::future<void>& helper : helpers) {
      while (helper.wait_for(std::chrono::milliseconds(50)) == std::future_status::timeout) poll();
      helper.get();
    }
  } catch (...) {
    stopped = true;  // The helpers must end soon, since their futures wait for them.
    throw;
  }
  return result;
}

}  // namespace mlptrain
