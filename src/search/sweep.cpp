#include "search/sweep.hpp"

#include <fmt/core.h>
#include <sys/resource.h>

#include <algorithm>
#include <cstdlib>
#include <deque>
#include <exception>
#include <mutex>
#include <numeric>
#include <thread>
#include <utility>

#include "data/words.hpp"
#include "mlptrain/error.hpp"
#include "report/page.hpp"
#include "search/leaderboard.hpp"
#include "search/sweep_folder.hpp"
#include "search/trial_group.hpp"
#include "train/loading.hpp"
#include "train/outcome.hpp"
#include "train/stopwatch.hpp"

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
class Crew {
 public:
  Crew(const SweepContext& sweep, std::filesystem::path folder, std::deque<Workbench>& benches,
       std::vector<Trial> trials, SearchObserver& observer)
      : sweep_(sweep),
        folder_(std::move(folder)),
        benches_(benches),
        trials_(std::move(trials)),
        observer_(observer),
        next_group_(benches.size()),
        under_way_(benches.size()) {
    std::vector<Hidden> shapes;
    shapes.reserve(trials_.size());
    for (const Trial& trial : trials_) shapes.push_back(trial.hidden);
    groups_ = group_by_shape(shapes, [&](const Hidden& hidden) {
      const std::int64_t devices = std::ssize(benches_);
      std::int64_t most = std::min(ceil_div(std::ranges::count(shapes, hidden), devices), most_open_trials() / devices);
      for (Workbench& bench : benches_) {
        most = std::min<std::int64_t>(most, bench.lanes(hidden) / sweep_.members_per_trial());
      }
      return most;
    });
  }

  // False if the observer stopped it. When one device fails, the others save their work first.
  bool run() {
    {
      std::vector<std::jthread> helpers;
      for (std::size_t device = 1; device < benches_.size(); ++device) helpers.emplace_back(&Crew::work, this, device);
      work(0);
    }
    if (failure_) std::rethrow_exception(failure_);
    if (taken_ > 0)
      observer_.notice(fmt::format("left {} to another process that is training them", counted(taken_, "trial")));
    return dealt_with_ == std::ssize(trials_);
  }

 private:
  void work(std::size_t device) {
    try {
      for (std::size_t group = device; group < groups_.size() && !should_stop();) {
        const std::vector<ClaimedTrial> claimed = claim(groups_[group]);
        if (!claimed.empty()) train_trials(sweep_, benches_[device], claimed, listener(device));
        const std::scoped_lock lock(mutex_);
        under_way_[device] = 0;
        group = next_group_++;
      }
    } catch (...) {
      const std::scoped_lock lock(mutex_);
      if (!failure_) failure_ = std::current_exception();
    }
  }

  // Another process may have taken a trial, or even finished it, since the list was made.
  std::vector<ClaimedTrial> claim(const std::vector<std::size_t>& group) {
    std::vector<ClaimedTrial> claimed;
    for (const std::size_t index : group) {
      const Trial& trial = trials_[index];
      std::optional<FolderClaim> folder = FolderClaim::attempt(folder_ / trial.run);
      if (folder && read_trial_result(folder->path(), sweep_.manifest, trial).status == TrialStatus::kPending) {
        claimed.push_back({trial, std::move(*folder)});
        continue;
      }
      const std::scoped_lock lock(mutex_);
      ++dealt_with_;
      if (!folder) ++taken_;
    }
    return claimed;
  }

  bool should_stop() {
    const std::scoped_lock lock(mutex_);
    return failure_ || observer_.should_stop();
  }

  TrialListener listener(std::size_t device) {
    const auto progress = [this, device](double trials_done) {
      if (should_stop()) return Next::kPause;
      const std::scoped_lock lock(mutex_);
      under_way_[device] = trials_done;
      const double done = std::accumulate(under_way_.begin(), under_way_.end(), static_cast<double>(dealt_with_));
      observer_.progress(fmt::format("{}/{} trials done", dealt_with_, trials_.size()),
                         done / static_cast<double>(trials_.size()));
      return Next::kGoOn;
    };
    const auto concluded = [this](const Trial& trial, const TrialResult& result) {
      const std::scoped_lock lock(mutex_);
      const std::string outcome = result.status == TrialStatus::kDiverged
                                      ? result.message
                                      : "validation R² " + report::readable_r2(result.val.r2);
      observer_.milestone(fmt::format("[{}/{}] {}: {}", ++dealt_with_, trials_.size(), trial.run, outcome));
    };
    const auto warning = [this](const std::string& text) {
      const std::scoped_lock lock(mutex_);
      observer_.warning(text);
    };
    return {progress, concluded, warning};
  }

  const SweepContext& sweep_;
  std::filesystem::path folder_;
  std::deque<Workbench>& benches_;
  std::vector<Trial> trials_;
  std::vector<std::vector<std::size_t>> groups_;

  std::mutex mutex_;  // For all below.
  SearchObserver& observer_;
  std::size_t next_group_;
  std::vector<double> under_way_;  // In trials, for each device.
  std::int64_t dealt_with_ = 0, taken_ = 0;
  std::exception_ptr failure_;
};

// The first line names the first device's engine for the first shape. These are the exceptions. Throws InputError
// where the engine that was asked for cannot train a shape.
std::vector<std::string> other_engines(std::deque<Workbench>& benches, const std::vector<Hidden>& shapes) {
  const EngineKind usual = benches.front().choice(shapes.front()).engine;
  std::vector<std::string> notices;
  for (Workbench& bench : benches) {
    for (const Hidden& hidden : shapes) {
      const EngineChoice& choice = bench.choice(hidden);
      if (choice.engine == usual) continue;
      notices.push_back(fmt::format("{} on {}: engine {}, precision {}{}", hidden_text(hidden), bench.device().id(),
                                    name_of(choice.engine), name_of(choice.precision),
                                    choice.notice.empty() ? "" : "; " + choice.notice));
    }
  }
  return notices;
}

// What is left of the shard's share.
std::vector<Trial> trials_to_train(const SweepOptions& options, const SweepFolder& folder, const Shard& shard,
                                   SearchObserver& observer) {
  std::vector<Trial> trials = share_of(make_trials(options), shard);
  std::string plan = counted(std::ssize(folder.manifest().trials), "trial");
  if (shard.count > 1) plan += fmt::format(", of which shard {}/{} has {}", shard.index, shard.count, trials.size());
  const std::size_t done = std::erase_if(trials, [&](const Trial& trial) {
    return read_trial_result(folder.path() / trial.run, folder.manifest(), trial).status != TrialStatus::kPending;
  });
  observer.notice(done > 0 ? fmt::format("{}; {} done already", plan, done) : plan);
  return trials;
}

}  // namespace

SweepResult run_sweep(const SweepRequest& request, SearchObserver& observer) {
  const SweepOptions& options = request.options;
  const TrainOptions& base = options.base;
  const Environment environment = [](const char* name) { return std::getenv(name); };
  const Shard shard = options.shard ? *options.shard : launcher_shard(environment);
  const std::vector<Device> devices = choose_rank_devices(base.compute, launcher_rank(environment).local);

  const Stopwatch loading;
  const TrainingSet set = load_while_starting(devices, [&](int /*threads*/) { return load_training_set(base.data); });
  const double load_seconds = loading.seconds();
  if (options.folds > std::ssize(*set.train)) {
    throw InputError(fmt::format("--folds {}: the data has only {}", options.folds,
                                 counted(std::ssize(*set.train), "training row")));
  }
  std::deque<Workbench> benches;
  for (const Device& device : devices) benches.emplace_back(device, base.compute, set);
  const std::vector<std::string> notices = other_engines(benches, options.hidden);

  const SweepFolder folder(request.out, request.force, make_manifest(options, set), base.data);
  observer.starting(devices, benches.front().choice(options.hidden.front()), set);
  for (const std::string& notice : notices) observer.notice(notice);
  const SweepContext sweep = {options, folder.manifest(), make_folds(*set.train, base.data.split, options.folds),
                              load_seconds};
  Crew crew(sweep, folder.path(), benches, trials_to_train(options, folder, shard, observer), observer);

  SweepResult result;
  result.stopped = !crew.run();
  result.state = merge_sweep(folder.path(), &set, devices.front().threads);
  for (const std::string& warning : result.state.warnings) observer.warning(warning);
  if (const std::vector<Standing>& all = result.state.ranking; all.front().result.status == TrialStatus::kDiverged) {
    throw DivergedError(
        fmt::format("every trial diverged. In {}, {}", all.front().trial.run, all.front().result.message));
  }
  return result;
}

}  // namespace mlptrain
