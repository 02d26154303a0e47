#include "search/tune.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "core/atomic_file.hpp"
#include "data/words.hpp"
#include "mlptrain/error.hpp"
#include "report/extras.hpp"
#include "report/page.hpp"
#include "search/tune_final.hpp"
#include "search/tune_rounds.hpp"
#include "train/loading.hpp"
#include "train/run_folder.hpp"
#include "train/session.hpp"

namespace mlptrain {
namespace {

constexpr int kMostMembers = 16, kMembersWithTrials = 8;

// Of the time that is left once the pace is known.
constexpr double kLongestSearch = 0.6, kLeastTraining = 0.25;

// The ensemble is an ordinary run without validation rows, and the search holds out its own.
DataOptions without_validation(DataOptions data) {
  data.split.val_fraction = 0;
  return data;
}

// The engine never changes during a run. Where the fused one can run, its launches are filled with its largest shape.
std::vector<Hidden> shapes_to_try(const TuneOptions& options, Workbench& bench) {
  if (!options.hidden.empty()) return {options.hidden};
  const Hidden largest_fused = {128, 128};
  return bench.choice(largest_fused).engine == EngineKind::kFused ? std::vector<Hidden>{largest_fused} : usual_shapes();
}

std::string describe(const Hidden& hidden, const Hyperparameters& settings) {
  return fmt::format("{}, {}, batch {}, rate {}, weight decay {}, dropout {}", hidden_text(hidden),
                     counted(settings.epochs, "epoch"), settings.batch_size, settings.learning_rate,
                     settings.weight_decay, settings.dropout);
}

// What goes into the run folder.
struct Product {
  Member first;
  Outcome outcome;
  std::vector<Track> tracks = {};
  std::vector<MemberState> states = {};
};

class Tuner {
 public:
  Tuner(const TuneOptions& options, Workbench& bench, const Stopwatch& clock, SearchObserver& observer)
      : options_(options),
        bench_(bench),
        set_(bench.set()),
        clock_(clock),
        observer_(observer),
        limit_(options.trials ? std::numeric_limits<double>::infinity() : options.time_limit),
        shapes_(shapes_to_try(options, bench)),
        usual_(make_candidates(1, shapes_, set_, options.seed).front()),
        tournament_(bench, options.data.split, options.most_epochs, most_members(), bench.lanes(usual_.hidden)) {}

  [[nodiscard]] const EngineChoice& choice() { return bench_.choice(usual_.hidden); }
  [[nodiscard]] const Tournament& tournament() const { return tournament_; }

  void search() {
    const SearchSize size = tournament_.size(usual_);
    if (options_.trials) return play_rounds(rounds_for_trials(*options_.trials, size), limit_);
    measure_pace(size);
    // The time for finishing is a generous guess, and a model that had no training is of no use however punctual.
    grace_ = std::max(0.0, kLeastTraining * (limit_ - clock_.seconds()) - seconds_left(usual_.hidden, 2));
    const double seconds = seconds_left(usual_.hidden, 2);
    if (seconds <= 0 || !tournament_.leader()) return;
    play_rounds(rounds_for_time(seconds, tournament_.pace(), size), clock_.seconds() + kLongestSearch * seconds);
  }

  // Needs a leader.
  Product make_product() {
    const auto& [attempt, searched] = *tournament_.leader();
    const Candidate& winner = attempt.candidate;
    const Member first = member_for(winner, set_.train, final_work(attempt), options_.most_epochs);
    GrowingEnsemble ensemble(bench_, winner.hidden, first);
    try {
      // Less training than the search's own networks had is no gain.
      if (2 * work_of(winner, first) > work_of(winner, attempt.member)) grow(ensemble, winner, work_of(winner, first));
    } catch (const DivergedError& error) {
      observer_.warning(fmt::format("the ensemble ends at {}, for in the next, {}", counted(ensemble.size(), "network"),
                                    error.what()));
    }
    if (ensemble.size() == 0) return {attempt.member, searched};
    Outcome outcome = ensemble.outcome();
    return {first, std::move(outcome), ensemble.tracks(), ensemble.take_states()};
  }

 private:
  // Until it is time to write a model of this size.
  [[nodiscard]] double seconds_left(const Hidden& hidden, int members) const {
    constexpr double kShareToUse = 0.99;
    return kShareToUse * limit_ + grace_ - clock_.seconds() -
           finishing_seconds(set_, network_shape(set_, hidden), members, tournament_.pace());
  }

  // The first network is trained whatever the time, or there would be no model at all.
  Tournament::MayGoOn until(double deadline, const std::string& stage) {
    return [=, this](double seconds_needed) {
      observer_.progress(stage, clock_.seconds() / limit_);
      return !observer_.should_stop() &&
             (tournament_.attempts().empty() || clock_.seconds() + seconds_needed < deadline);
    };
  }

  void measure_pace(const SearchSize& size) {
    constexpr double kFirstRows = 512, kShareOfLimit = 0.003, kLongEnough = 1;
    const double enough = std::min(kShareOfLimit * limit_, kLongEnough);
    const double longest = size.most_epochs * size.epoch_rows * size.row_work / std::pow(kGrowth, kRounds);
    const double deadline = std::lerp(clock_.seconds(), limit_, kLeastTraining);
    for (int run = 1;; ++run) {
      const double work = kFirstRows * size.row_work * std::pow(4, run - 1);
      const double seconds = tournament_.warm_up(usual_, work, until(deadline, "measuring the speed"));
      const bool is_known =
          run > 1 && (seconds >= enough || 4 * work >= longest);  // The first loads the device's code.
      if (is_known || clock_.seconds() >= deadline || observer_.should_stop()) return;
    }
  }

  std::vector<Attempt> play(int number, const std::vector<Candidate>& candidates, double work, double deadline) {
    const std::string stage = fmt::format("round {}", number);
    std::vector<Attempt> ranked = tournament_.play(number, candidates, work, until(deadline, stage));
    std::erase_if(ranked, [](const Attempt& each) { return !each.val; });
    if (ranked.empty()) return ranked;
    const Attempt& best = ranked.front();
    observer_.milestone(fmt::format("{}, {}: validation R² {} with {}", stage, counted(std::ssize(ranked), "candidate"),
                                    report::readable_r2(best.val->r2),
                                    describe(best.candidate.hidden, best.member.settings)));
    return ranked;
  }

  // Short trainings flatter high rates and weak regularisation, so the default recipe always keeps a place.
  [[nodiscard]] std::vector<Candidate> survivors(const std::vector<Attempt>& ranked, std::size_t count) const {
    std::vector<Candidate> kept;
    for (const Attempt& each : std::span(ranked).first(std::min(count, ranked.size()))) kept.push_back(each.candidate);
    if (std::ranges::count(kept, usual_.number, &Candidate::number) == 0 && kept.size() > 1) kept.back() = usual_;
    return kept;
  }

  void play_rounds(const Rounds& rounds, double deadline) {
    const std::vector<Candidate> all = make_candidates(rounds[0].candidates, shapes_, set_, options_.seed);
    std::vector<Attempt> ranked = play(1, all, rounds[0].work, deadline);
    if (ranked.empty()) return;
    const std::vector<Attempt> longer = play(2, survivors(ranked, rounds[1].candidates), rounds[1].work, deadline);
    if (longer.empty()) return;
    if (longer.front().error <= ranked.front().error) {
      play(3, survivors(longer, rounds[2].candidates), rounds[2].work, deadline);
      return;
    }
    // Training longer only learned the noise, so the best length may lie below the first.
    double work = rounds[0].work;
    for (int number = 3; ranked.front().member.settings.epochs >= kGrowth; ++number) {
      std::vector<Attempt> shorter = play(number, survivors(ranked, rounds[1].candidates), work /= kGrowth, deadline);
      if (shorter.empty() || shorter.front().error >= ranked.front().error) return;
      ranked = std::move(shorter);
    }
  }

  // How many times longer than the winner the ensemble should train, by what its last lengthening gained.
  [[nodiscard]] double stretch(const Attempt& winner) const {
    constexpr double kSteepGain = 0.2, kClearGain = 0.03, kFewEpochs = 10;
    const double own_work = work_of(winner.candidate, winner.member);
    double shorter_error = std::numeric_limits<double>::infinity();
    for (const Attempt& other : tournament_.attempts()) {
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
    const SearchSize size = tournament_.size(winner.candidate);
    const double epochs = work_of(winner.candidate, winner.member) / (size.row_work * size.epoch_rows);
    const double epoch_work = size.row_work * static_cast<double>(set_.train->size());
    const double wanted = std::clamp(epochs * stretch(winner), 1.0, size.most_epochs) * epoch_work;
    if (options_.trials) return wanted;
    const Pace& pace = tournament_.pace();
    const double seconds = seconds_left(winner.candidate.hidden, std::min(most_members(), 2 * pace.lanes));
    if (2 * pace.seconds(most_members(), wanted) < seconds) return wanted;
    const double work = work_for_waves(wanted, seconds, options_.ensemble.value_or(1), pace);
    return work < epoch_work && 2 * pace.seconds(1, epoch_work) < seconds ? epoch_work : work;
  }

  void grow(GrowingEnsemble& ensemble, const Candidate& winner, double work) {
    const int lanes = bench_.lanes(winner.hidden);
    // The first wave is worth a try even if it looks a little too long: nothing else would use the time.
    double wave_seconds = tournament_.pace().seconds(1, work) / 2;
    while (ensemble.size() < most_members() && !observer_.should_stop()) {
      const int count = std::min(lanes, most_members() - ensemble.size());
      const int total = ensemble.size() + count;
      if (seconds_left(winner.hidden, total) < wave_seconds) return;
      const Stopwatch wave;
      const auto may_go_on = until(clock_.seconds() + seconds_left(winner.hidden, total),
                                   fmt::format("ensemble, {} done", counted(ensemble.size(), "network")));
      if (!ensemble.add_wave(count, [&] { return may_go_on(0) ? Next::kGoOn : Next::kPause; })) return;
      wave_seconds = 0.9 * wave.seconds();
    }
  }

  const TuneOptions& options_;
  Workbench& bench_;
  const TrainingSet& set_;
  const Stopwatch& clock_;
  SearchObserver& observer_;
  double limit_, grace_ = 0;
  std::vector<Hidden> shapes_;
  Candidate usual_;
  Tournament tournament_;
};

std::string choice_sentence(const Tournament& tournament, const Product& product) {
  const Attempt& winner = tournament.leader()->attempt;
  const auto tried = std::ranges::count(tournament.attempts(), 1, &Attempt::round);
  return fmt::format("Of {}, the best had R² {} on {}. The model is {} of {}.",
                     counted(std::max<std::int64_t>(tried, 1), "candidate"), report::readable_r2(winner.val->r2),
                     counted(tournament.validation_rows(), "validation row"),
                     counted(std::ssize(product.outcome.model.members), "network"),
                     describe(winner.candidate.hidden, product.first.settings));
}

// The folder of the run `train` would make with the winner's settings. `set` gives the rows that it trained on.
FinishedRun write_run(const FolderClaim& claim, const TrainOptions& options, Workbench& bench, Product product,
                      bool resumable, Timings seconds, const Stopwatch& clock, SearchObserver& observer) {
  const TrainingSet& set = bench.set();
  const std::filesystem::path& folder = claim.path();
  const EngineChoice& choice = bench.choice(options.hidden);
  const Stopwatch scoring;
  FinishedRun run;
  run.outcome = std::move(product.outcome);
  run.outcome.test = evaluate(run.outcome.model, set, bench.data(), *set.test);
  seconds.eval = scoring.seconds();

  claim.remove_unfinished_files();
  remove_results(folder);
  write_config(folder, options);
  seconds.total = clock.seconds();
  if (resumable) {
    CheckpointStore(folder).save(checkpoint_info(options, set, choice, seconds), run.outcome.model.shape,
                                 product.tracks, [&](std::size_t member) { return std::move(product.states[member]); });
  }
  run.seconds = seconds;
  MetricsFile metrics(folder);
  run.summary = write_results(folder, {options, set, bench.device(), choice, run.outcome, seconds}, metrics);
  TensorBoardWriter log(folder);
  log.add_epochs(run.outcome.history);
  Extras extras =
      write_extras(folder, run.outcome.model, set, pt_file_name(options.settings), log, bench.device().threads);
  for (const std::string& warning : extras.warnings) observer.warning(warning);
  run.linear = std::move(extras.linear);
  return run;
}

}  // namespace

TuneResult run_tune(const TuneRequest& request, SearchObserver& observer) {
  const Stopwatch clock;
  const TuneOptions& options = request.options;
  const FolderClaim claim = claim_new_folder(request.out, request.force, "tune");
  protect_inputs(claim.path(), options.data);
  const Device device = choose_device(options.compute);
  TrainOptions final_options;
  final_options.data = without_validation(options.data);
  final_options.compute = options.compute;
  Timings seconds;
  const Stopwatch loading;
  TrainingSet set =
      load_while_starting({&device, 1}, [&](int /*threads*/) { return load_training_set(final_options.data); });
  seconds.load = loading.seconds();
  Workbench bench(device, options.compute, set);
  Tuner tuner(options, bench, clock, observer);
  observer.starting({&device, 1}, tuner.choice(), set);
  seconds.setup = clock.seconds() - seconds.load;

  const Stopwatch training;
  tuner.search();
  const Tournament& tournament = tuner.tournament();
  if (!tournament.leader()) {
    if (observer.should_stop()) return {claim.path(), std::nullopt, "", true};
    throw DivergedError("every candidate failed; in the last, " + tournament.last_divergence());
  }
  Product product = tuner.make_product();
  seconds.train = training.seconds();

  TuneResult result = {claim.path(), std::nullopt, choice_sentence(tournament, product), observer.should_stop()};
  set.notes.facts.push_back("Chosen by `mlptrain tune`. " + result.choice);
  const bool on_all_rows = product.first.train_rows == set.train;
  if (!on_all_rows) {
    set.notes.warnings.push_back(fmt::format(
        "The model has learned from only {} of the {}; {}.",
        report::readable_count(std::ssize(*product.first.train_rows)), counted(std::ssize(*set.train), "training row"),
        result.stopped ? "tune was interrupted" : "a longer --time-limit would use them all"));
    observer.warning(set.notes.warnings.back());
    set.train = product.first.train_rows;
  }
  if (const std::int64_t members = std::ssize(product.outcome.model.members); members < options.ensemble.value_or(0)) {
    observer.warning(
        fmt::format("the model has only {} of the {} networks that --ensemble asked for", members, *options.ensemble));
  }
  final_options.hidden = product.outcome.model.shape.hidden;
  final_options.settings = product.first.settings;
  final_options.ensemble = static_cast<int>(product.outcome.model.members.size());
  result.run = write_run(claim, final_options, bench, std::move(product), on_all_rows, seconds, clock, observer);
  write_file(claim.path() / kTuningFile, tournament.log_text());
  if (!options.trials && clock.seconds() > options.time_limit) {
    observer.warning(
        fmt::format("this took {:.1f} s, more than --time-limit; {:.1f} s went on reading the data and starting",
                    clock.seconds(), seconds.load + seconds.setup));
  }
  return result;
}

}  // namespace mlptrain
