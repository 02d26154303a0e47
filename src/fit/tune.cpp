#include "fit/tune.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "core/setting.hpp"
#include "data/words.hpp"
#include "fit/tune_history.hpp"
#include "mlptrain/error.hpp"

namespace mlptrain {
namespace {

constexpr int kMostMembers = 16, kMembersWithTrials = 8;

// Of the time that is left once the throughput is known.
constexpr double kLongestSearch = 0.6, kLeastTraining = 0.25;

// The engine never changes during a run. Where the fused one can run, only its largest shape is tried.
std::vector<Hidden> shapes_to_try(const TuneSpec& options, TrainingDevice& device) {
  if (!options.hidden.empty()) return {options.hidden};
  const Hidden largest_fused = {128, 128};
  return device.choice(largest_fused).engine == EngineKind::kFused ? std::vector<Hidden>{largest_fused}
                                                                   : default_shapes();
}

class Tuner {
 public:
  Tuner(TrainingData& data, const TuneSpec& options, const SplitOptions& validation, const TuneObserver& observer)
      : options_(options),
        device_(data.devices.front()),
        set_(data.set),
        clock_(data.clock),
        observer_(observer),
        limit_(options.trials ? std::numeric_limits<double>::infinity() : options.time_limit),
        shapes_(shapes_to_try(options, device_)),
        default_(make_candidates(1, shapes_, set_, options.seed).front()),
        search_(device_, validation, options.max_epochs, most_members(), device_.concurrent(default_.hidden)) {}

  // Gives the model without its scores.
  std::optional<TuneResult> run() {
    search();
    if (!search_.best()) {
      if (observer_.should_stop()) return std::nullopt;
      throw DivergedError("every candidate failed; in the last, " + search_.last_divergence());
    }
    const auto& [attempt, searched] = *search_.best();
    const Candidate& winner = attempt.candidate;
    TuneResult result = {{}, {}, search_.attempts(), attempt, search_.validation_rows(), {}, {}};
    Member first = member_for(winner, set_.train, final_work(attempt), options_.max_epochs);
    first.val_rows = set_.val;
    try {
      // Training for much less than the search's own networks did would gain nothing.
      if (2 * work_of(winner, first) > work_of(winner, attempt.member)) train_ensemble(winner, first, result);
    } catch (const DivergedError& error) {
      observer_.warning(fmt::format("the ensemble ends at {}, for in the next, {}",
                                    counted(std::ssize(result.members), "network"), error.what()));
    }
    if (result.members.empty()) result.fit = searched;
    result.spec = {winner.hidden, (result.members.empty() ? attempt.member : first).settings,
                   static_cast<int>(result.fit.model.members.size())};
    return result;
  }

 private:
  void search() {
    const SearchSize size = search_.size(default_);
    if (options_.trials) return run_rounds(rounds_for_trials(*options_.trials, size), limit_);
    measure_throughput(size);
    // The reserved time is a generous guess, and an untrained model is of no use, so a short limit may be overrun.
    overrun_ = std::max(0.0, kLeastTraining * (limit_ - clock_.seconds()) - seconds_left(default_.hidden, 2));
    const double seconds = seconds_left(default_.hidden, 2);
    if (seconds <= 0 || !search_.best()) return;
    run_rounds(rounds_for_time(seconds, search_.throughput(), size), clock_.seconds() + kLongestSearch * seconds);
  }

  // Until it is time to score and hand over a model of this size.
  [[nodiscard]] double seconds_left(const Hidden& hidden, int members) const {
    constexpr double kShareToUse = 0.99;
    const Shape shape = network_shape(set_, hidden);
    const double scoring_work = static_cast<double>(set_.test->size() * shape.parameter_count()) * members / 2;
    const double scoring = scoring_work * search_.throughput().seconds_per_work / search_.throughput().concurrent;
    return kShareToUse * limit_ + overrun_ - clock_.seconds() - scoring - observer_.seconds_to_reserve(shape, members);
  }

  // The first network is trained whatever the time, or there would be no model at all.
  CandidateSearch::MayGoOn until(double deadline, const std::string& stage) {
    return [=, this](double seconds_needed) {
      observer_.progress(stage, clock_.seconds() / limit_);
      return !observer_.should_stop() && (search_.attempts().empty() || clock_.seconds() + seconds_needed < deadline);
    };
  }

  void measure_throughput(const SearchSize& size) {
    constexpr double kFirstRows = 512, kShareOfLimit = 0.003, kLongEnough = 1;
    const double enough = std::min(kShareOfLimit * limit_, kLongEnough);
    const double longest = size.max_epochs * size.epoch_rows * size.row_work / std::pow(kGrowth, kRounds);
    const double deadline = std::lerp(clock_.seconds(), limit_, kLeastTraining);
    for (int run = 1;; ++run) {
      const double work = kFirstRows * size.row_work * std::pow(4, run - 1);
      const double seconds = search_.warm_up(default_, work, until(deadline, "measuring the speed"));
      const bool is_known =
          run > 1 && (seconds >= enough || 4 * work >= longest);  // The first loads the device's code.
      if (is_known || clock_.seconds() >= deadline || observer_.should_stop()) return;
    }
  }

  std::vector<Attempt> run_round(int number, const std::vector<Candidate>& candidates, double work, double deadline) {
    const std::string stage = fmt::format("round {}", number);
    std::vector<Attempt> ranked = search_.run_round(number, candidates, work, until(deadline, stage));
    std::erase_if(ranked, [](const Attempt& each) { return !each.val; });
    if (!ranked.empty()) observer_.round_finished(ranked);
    return ranked;
  }

  // Short trainings favour high rates and weak regularisation, so the default recipe always keeps a place.
  [[nodiscard]] std::vector<Candidate> survivors(const std::vector<Attempt>& ranked, std::size_t count) const {
    std::vector<Candidate> kept;
    for (const Attempt& each : std::span(ranked).first(std::min(count, ranked.size()))) kept.push_back(each.candidate);
    if (std::ranges::count(kept, default_.number, &Candidate::number) == 0 && kept.size() > 1) kept.back() = default_;
    return kept;
  }

  void run_rounds(const Rounds& rounds, double deadline) {
    const std::vector<Candidate> all = make_candidates(rounds[0].candidates, shapes_, set_, options_.seed);
    std::vector<Attempt> ranked = run_round(1, all, rounds[0].work, deadline);
    if (ranked.empty()) return;
    const std::vector<Attempt> longer = run_round(2, survivors(ranked, rounds[1].candidates), rounds[1].work, deadline);
    if (longer.empty()) return;
    if (longer.front().error <= ranked.front().error) {
      run_round(3, survivors(longer, rounds[2].candidates), rounds[2].work, deadline);
      return;
    }
    // Longer training overfitted, so the best length may be below the first round's.
    double work = rounds[0].work;
    for (int number = 3; ranked.front().member.settings.epochs >= kGrowth; ++number) {
      std::vector<Attempt> shorter =
          run_round(number, survivors(ranked, rounds[1].candidates), work /= kGrowth, deadline);
      if (shorter.empty() || shorter.front().error >= ranked.front().error) return;
      ranked = std::move(shorter);
    }
  }

  // How many times longer than the winner the ensemble should train, by what its last lengthening gained.
  [[nodiscard]] double stretch(const Attempt& winner) const {
    constexpr double kSteepGain = 0.2, kClearGain = 0.03, kFewEpochs = 10;
    const double own_work = work_of(winner.candidate, winner.member);
    double shorter_error = std::numeric_limits<double>::infinity();
    for (const Attempt& other : search_.attempts()) {
      if (other.candidate.number != winner.candidate.number) continue;
      const double work = work_of(other.candidate, other.member);
      if (work > own_work) return 1;
      if (work < own_work) shorter_error = std::min(shorter_error, other.error);
    }
    if (std::isinf(shorter_error)) return 1;
    const double gain = 1 - winner.error / shorter_error;
    if (gain > kSteepGain || static_cast<double>(winner.member.settings.epochs) < kFewEpochs)
      return options_.trials ? 2 : 4;
    return gain > kClearGain ? 2 : 1;
  }

  [[nodiscard]] int most_members() const {
    return options_.ensemble.value_or(options_.trials ? kMembersWithTrials : kMostMembers);
  }

  // For each network: the winner's epochs, stretched, on all the rows; and at least one epoch if the time allows.
  [[nodiscard]] double final_work(const Attempt& winner) const {
    const SearchSize size = search_.size(winner.candidate);
    const double epochs = work_of(winner.candidate, winner.member) / (size.row_work * size.epoch_rows);
    const double epoch_work = size.row_work * static_cast<double>(set_.train->size());
    const double wanted = std::clamp(epochs * stretch(winner), 1.0, size.max_epochs) * epoch_work;
    if (options_.trials) return wanted;
    const Throughput& throughput = search_.throughput();
    const double seconds = seconds_left(winner.candidate.hidden, std::min(most_members(), 2 * throughput.concurrent));
    if (2 * throughput.seconds(most_members(), wanted) < seconds) return wanted;
    const double work = work_for_waves(wanted, seconds, options_.ensemble.value_or(1), throughput);
    return work < epoch_work && 2 * throughput.seconds(1, epoch_work) < seconds ? epoch_work : work;
  }

  // Grows the ensemble wave by wave, so that `result` is a whole model whenever the time runs out.
  void train_ensemble(const Candidate& winner, const Member& first, TuneResult& result) {
    // The first wave is worth a try even if it looks a little too long: nothing else would use the time.
    double wave_seconds = search_.throughput().seconds(1, work_of(winner, first)) / 2;
    for (int size = 0, count = 0; size < most_members() && !observer_.should_stop(); size += count) {
      count = std::min(device_.concurrent(winner.hidden), most_members() - size);
      const double seconds = seconds_left(winner.hidden, size + count);
      if (seconds < wave_seconds) return;
      const Stopwatch wave;
      const auto may_go_on =
          until(clock_.seconds() + seconds, fmt::format("ensemble, {} done", counted(size, "network")));
      std::vector<Member> members(count, first);
      for (int i = 0; i < count; ++i) members[i].settings.seed += size + i;  // As in an ordinary ensemble.
      Trainer trainer = device_.make_trainer(winner.hidden, members);
      trainer.run([&] { return may_go_on(0) ? Next::kGoOn : Next::kPause; });
      if (!trainer.done()) return;
      add_wave(trainer, result);
      wave_seconds = 0.9 * wave.seconds();
    }
  }

  // Throws DivergedError, and then adds nothing. An epoch's time is the sum over the waves.
  void add_wave(Trainer& trainer, TuneResult& result) {
    const std::span<const MemberRecord> added = trainer.records();
    FitResult wave = collect_result(trainer, 0, added.size(), set_.schema);
    score_training(wave, added, device_);
    if (wave.unstable) throw DivergedError("the loss blew up");
    for (std::size_t i = 0; i < added.size(); ++i) result.states.push_back(trainer.state(i));
    result.members.insert(result.members.end(), added.begin(), added.end());
    wave.model.members.insert(wave.model.members.begin(), result.fit.model.members.begin(),
                              result.fit.model.members.end());
    std::vector<EpochRecord> own;
    extend_history(own, added, set_.schema);
    extend_history(wave.history, result.members, set_.schema);
    result.fit.history.resize(own.size());
    for (std::size_t i = 0; i < own.size(); ++i)
      wave.history[i].seconds = result.fit.history[i].seconds + own[i].seconds;
    result.fit = std::move(wave);
  }

  const TuneSpec& options_;
  TrainingDevice& device_;
  const TrainingSet& set_;
  const Stopwatch& clock_;
  const TuneObserver& observer_;
  double limit_, overrun_ = 0;
  std::vector<Hidden> shapes_;
  Candidate default_;
  CandidateSearch search_;
};

}  // namespace

std::optional<TuneResult> tune(TrainingData& data, const TuneSpec& spec, const SplitOptions& validation,
                               const TuneObserver& observer) {
  Stopwatch phase;
  const std::vector<Fold> folds = validation_folds(data.set, validation);
  const EngineChoice engine = data.devices.front().choice(shapes_to_try(spec, data.devices.front()).front());
  observer.starting(engine);
  if (spec.choose_spans) choose_spans(data, spec, folds, engine, observer);
  std::optional<TuneResult> result = Tuner(data, spec, validation, observer).run();
  if (!result) return result;
  FitResult& fit = result->fit;
  TrainingSet& set = data.set;
  fit.seconds.train = phase.lap();
  const RowList rows = (result->members.empty() ? result->winner.member : result->members.front().member).train_rows;
  fit.train = evaluate(fit.model, data.devices.front(), *sample_rows(rows, kCheckedRows, 0));
  score_held_out(fit, data.devices.front());
  for (const std::string& warning : fit.warnings) observer.warning(warning);
  fit.seconds.eval = phase.lap();
  fit.seconds.total = fit.seconds.train + fit.seconds.eval;

  if (rows != set.train) {
    set.notes.warnings.push_back(
        fmt::format("The model has learned from only {} of the {}; {}.", grouped(std::ssize(*rows)),
                    counted(std::ssize(*set.train), "training row"),
                    observer.should_stop() ? "tune was interrupted"
                                           : fmt::format("a longer {} would use them all", setting("time_limit"))));
    observer.warning(set.notes.warnings.back());
    set.train = rows;
    result->members.clear();
    result->states.clear();
  }
  if (result->spec.ensemble < spec.ensemble.value_or(0)) {
    observer.warning(fmt::format("the model has only {} of the {} networks that {} asked for", result->spec.ensemble,
                                 *spec.ensemble, setting("ensemble")));
  }
  return result;
}

}  // namespace mlptrain
