#include "run/sweep.hpp"

#include <fmt/core.h>
#include <sys/resource.h>

#include <algorithm>
#include <cstdlib>
#include <deque>
#include <exception>
#include <map>
#include <mutex>
#include <thread>
#include <utility>

#include "mlptrain/error.hpp"
#include "report/page.hpp"
#include "run/migration.hpp"
#include "run/results.hpp"
#include "run/sweep_folder.hpp"
#include "run/trial_group.hpp"
#include "table/words.hpp"

namespace mlptrain {
namespace {

// Each trial in training holds a lock file open.
std::int64_t most_open_trials() {
  constexpr rlim_t kUsualLimit = 1024;
  rlimit limit = {kUsualLimit, kUsualLimit};
  getrlimit(RLIMIT_NOFILE, &limit);
  return static_cast<std::int64_t>(limit.rlim_cur / 2);
}

// Trains a list of trials on one thread for each device. A device that is done with a group takes the next.
class TrialScheduler final : private TrialObserver {
 public:
  TrialScheduler(const SweepContext& sweep, const SweepFolder& folder, std::deque<TrainingDevice>& devices,
                 std::vector<Trial> trials, RunObserver& observer)
      : sweep_(sweep),
        folder_(folder),
        devices_(devices),
        trials_(std::move(trials)),
        observer_(observer),
        next_group_(devices.size()) {
    std::vector<Hidden> shapes;
    shapes.reserve(trials_.size());
    for (const Trial& trial : trials_) shapes.push_back(trial.hidden);
    groups_ = group_by_shape(shapes, [&](const Hidden& hidden) {
      const std::int64_t count = std::ssize(devices_);
      std::int64_t most = std::min(ceil_div(std::ranges::count(shapes, hidden), count), most_open_trials() / count);
      for (TrainingDevice& device : devices_) {
        most = std::min<std::int64_t>(
            most, device.concurrent(sweep_.options.architecture(hidden)) / sweep_.members_per_trial());
      }
      return most;
    });
  }

  // False if the observer stopped it. When one device fails, the others save their work first.
  bool run() {
    {
      std::vector<std::jthread> helpers;
      for (std::size_t device = 1; device < devices_.size(); ++device)
        helpers.emplace_back(&TrialScheduler::work, this, device);
      work(0);
    }
    if (failure_) std::rethrow_exception(failure_);
    if (left_to_others_ > 0)
      observer_.notice(
          fmt::format("left {} to another process that is training them", counted(left_to_others_, "trial")));
    return done_ == std::ssize(trials_);
  }

 private:
  void work(std::size_t device) {
    try {
      for (std::size_t group = device; group < groups_.size() && !should_stop();) {
        const std::vector<ClaimedTrial> claimed = claim(groups_[group]);
        if (!claimed.empty()) train_trials(sweep_, devices_[device], claimed, *this);
        const std::scoped_lock lock(mutex_);
        in_progress_.erase(std::this_thread::get_id());
        group = next_group_++;
      }
    } catch (...) {
      const std::scoped_lock lock(mutex_);
      if (!failure_) failure_ = std::current_exception();
    }
  }

  // Another process may have taken a trial, or even finished it, since the list was made.
  std::vector<ClaimedTrial> claim(const std::vector<std::size_t>& group) {
    folder_.require_held();
    std::vector<ClaimedTrial> claimed;
    for (const std::size_t index : group) {
      const Trial& trial = trials_[index];
      std::optional<FolderClaim> folder = FolderClaim::attempt(folder_.path() / trial.run);
      if (folder && read_trial_result(folder->path(), sweep_.manifest, trial).status == TrialStatus::kPending) {
        claimed.push_back({trial, std::move(*folder)});
        continue;
      }
      const std::scoped_lock lock(mutex_);
      ++done_;
      if (!folder) ++left_to_others_;
    }
    return claimed;
  }

  bool should_stop() override {
    const std::scoped_lock lock(mutex_);
    return failure_ || observer_.should_stop();
  }

  void trials_in_progress(double shares_done) override {
    const std::scoped_lock lock(mutex_);
    in_progress_[std::this_thread::get_id()] = shares_done;
    auto done = static_cast<double>(done_);
    for (const auto& [thread, shares] : in_progress_) done += shares;
    observer_.progress(fmt::format("{}/{} trials done", done_, trials_.size()),
                       done / static_cast<double>(trials_.size()));
  }

  void concluded(const Trial& trial, const TrialResult& result) override {
    const std::scoped_lock lock(mutex_);
    const std::string text = result.status == TrialStatus::kDiverged
                                 ? result.message
                                 : "validation R² " + report::readable_r2(result.val.r2);
    observer_.milestone(fmt::format("[{}/{}] {}: {}", ++done_, trials_.size(), trial.run, text));
  }

  void warning(const std::string& text) override {
    const std::scoped_lock lock(mutex_);
    observer_.warning(text);
  }

  const SweepContext& sweep_;
  const SweepFolder& folder_;
  std::deque<TrainingDevice>& devices_;
  std::vector<Trial> trials_;
  std::vector<std::vector<std::size_t>> groups_;

  std::mutex mutex_;  // For all below.
  RunObserver& observer_;
  std::size_t next_group_;
  std::map<std::thread::id, double> in_progress_;  // In trials, for each device.
  std::int64_t done_ = 0, left_to_others_ = 0;
  std::exception_ptr failure_;
};

// The first line names the first device's engine for the first shape. This lists those that differ. Throws InputError
// where the engine that was asked for cannot train a shape.
std::vector<std::string> other_engines(std::deque<TrainingDevice>& devices, const SweepOptions& options) {
  const EngineKind usual = devices.front().choice({options.architecture(options.hidden.front())}).engine;
  std::vector<std::string> notices;
  for (TrainingDevice& device : devices) {
    for (const Hidden& hidden : options.hidden) {
      const EngineChoice& choice = device.choice({options.architecture(hidden)});
      if (choice.engine == usual) continue;
      notices.push_back(fmt::format("{} on {}: engine {}, precision {}{}", hidden_text(hidden), device.info().id(),
                                    name_of(choice.engine), name_of(choice.precision),
                                    choice.notice.empty() ? "" : "; " + choice.notice));
    }
  }
  return notices;
}

// What is left of the shard's share.
std::vector<Trial> trials_to_train(const SweepOptions& options, const SweepFolder& folder, const Shard& shard,
                                   RunObserver& observer) {
  std::vector<Trial> trials = share_of(make_trials(options), shard);
  std::string plan = counted(std::ssize(folder.manifest().trials), "trial");
  if (shard.count > 1) plan += fmt::format(", of which shard {}/{} has {}", shard.index, shard.count, trials.size());
  const std::size_t done = std::erase_if(trials, [&](const Trial& trial) {
    return read_trial_result(folder.path() / trial.run, folder.manifest(), trial).status != TrialStatus::kPending;
  });
  observer.notice(done > 0 ? fmt::format("{}; {} done already", plan, done) : plan);
  return trials;
}

// The data as the sweep in `folder` took it, if that has these settings. The split `auto` agrees with any.
std::optional<TrainingSet> load_as_stored(SweepOptions options, const std::filesystem::path& folder, bool was_named,
                                          const TrainingSources& sources, LoadOptions reading) {
  SweepManifest stored;
  try {
    stored = read_manifest(folder);
  } catch (const InputError&) {
    return std::nullopt;  // If the folder was named, claiming it reports this.
  }
  SplitOptions split = stored.plan ? stored.plan->split : reading.split;
  if (!stored.plan)
    split.kind =
        stored.settings.contains("split") && stored.settings["split"] == "tail" ? SplitKind::kTail : SplitKind::kRandom;
  const bool agrees = (reading.split.together.empty() || reading.split.together == split.together) &&
                      (was_named || !stored.plan || !split.reason.empty());
  if (reading.split.kind == SplitKind::kAuto && agrees) set_split(options.base, split);
  if (changed_setting(stored.settings, sweep_settings(options))) return std::nullopt;
  reading.split = split;
  const std::uint64_t fingerprint = std::strtoull(stored.data.c_str(), nullptr, 16);
  try {
    TrainingSet set = stored.plan ? load_training_set(sources, reading, *stored.plan)
                                  : load_without_plan(sources, reading, nullptr, fingerprint);
    if (was_named || set.fingerprint == fingerprint) return set;
  } catch (const InputError&) {
    if (was_named) throw;
  }
  return std::nullopt;
}

// A sweep that goes on keeps to the plan that it began with.
TrainingSet load_for_sweep(const SweepOptions& options, const Destination& destination, int threads) {
  const TrainingSources sources = options.base.files.sources(threads);
  LoadOptions reading = file_load_options(options.base, threads);
  reading.split.validated_later |= options.folds > 0;
  const bool was_named = !destination.out.empty();
  const bool can_try = sources.data.can_be_read_twice && (!sources.test || sources.test->can_be_read_twice) &&
                       (!sources.val || sources.val->can_be_read_twice);
  std::vector<std::string> folders;
  if (was_named ? !destination.force && is_sweep_folder(destination.out) : can_try)
    folders = was_named ? std::vector{destination.out} : sweeps_under_runs();
  for (const std::string& folder : folders) {
    if (std::optional<TrainingSet> set = load_as_stored(options, folder, was_named, sources, reading))
      return std::move(*set);
  }
  return load_training_set(sources, reading);
}

}  // namespace

SweepResult run_sweep(SweepOptions options, const Destination& destination, RunObserver& observer) {
  const Stopwatch clock;
  const TrainOptions& base = options.base;
  const Environment environment = this_environment();
  const Shard shard = options.shard ? *options.shard : launcher_shard(environment);
  const ComputeOptions compute = compute_options(base);
  TrainingData data(
      choose_rank_devices(compute, environment), compute,
      [&](int threads) { return load_for_sweep(options, destination, threads); }, clock);
  set_split(options.base, data.set.split);
  for (const std::int64_t batch_size : options.batch_sizes) note_clamped_batch(batch_size, data.set);
  const TrainingSet& set = data.set;
  std::deque<TrainingDevice>& devices = data.devices;
  std::vector<Fold> folds;
  try {
    if (options.folds > 0) folds = FoldCutter(*set.train, set.keys, set.split).folds(options.folds);
  } catch (const InputError& error) {
    throw InputError(fmt::format("--folds: {}", error.what()));
  }
  const std::vector<std::string> notices = other_engines(devices, options);

  const SweepFolder folder(destination, make_manifest(options, set), base.files);
  observer.starting(data, devices.front().choice({options.architecture(options.hidden.front())}));
  for (const std::string& notice : notices) observer.notice(notice);
  const SweepContext sweep = {options, folder.manifest(), std::move(folds), data.seconds};
  TrialScheduler scheduler(sweep, folder, devices, trials_to_train(options, folder, shard, observer), observer);

  SweepResult result;
  result.stopped = !scheduler.run();
  folder.require_held();
  result.state = merge_sweep(folder.path(), &set, devices.front().info().threads);
  for (const std::string& warning : result.state.warnings) observer.warning(warning);
  if (const std::vector<RankedTrial>& all = result.state.ranking; all.front().result.status == TrialStatus::kDiverged) {
    throw DivergedError(
        fmt::format("every trial diverged. In {}, {}", all.front().trial.run, all.front().result.message));
  }
  return result;
}

}  // namespace mlptrain
