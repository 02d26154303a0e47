#include "fit/tune.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <climits>
#include <cmath>
#include <utility>

#include "core/setting.hpp"
#include "fit/tune_history.hpp"
#include "fit/tune_proposals.hpp"
#include "fit/tune_weights.hpp"
#include "mlptrain/error.hpp"
#include "table/number.hpp"
#include "table/words.hpp"

namespace mlptrain {
namespace {

constexpr int kMostNetworks = 48, kMostRecipes = 10;  // In a mixture.

// Of the time that is left once the speed is known.
constexpr double kFirstRoundShare = 0.4, kLeastTraining = 0.25, kLongestRefit = 0.5;
constexpr double kPlannedShare = 0.92;  // A wave that overruns is lost.

// A candidate of the first round sees this many rows, over all its epochs. Shorter trainings rank recipes by how fast
// they start, so where time is short, fewer recipes are tried instead.
constexpr double kFirstRows = 1.5e6, kFirstRowsWithTrials = 6e5, kLeastFirstRows = 2.5e5;
constexpr double kMostFirstEpochs = 150, kLeastFirstEpochs = 5;
constexpr std::size_t kLeastFirstRecipes = 2;

constexpr int kWaveWithTrials = 4;
constexpr double kLongestWithTrials = 6.25;  // Times the first round.

// The search ends early only when both so many rounds and so many candidates have gained next to nothing.
constexpr int kPatientRounds = 20, kPatientCandidates = 200;
constexpr double kWorthwhileError = 0.995;

std::vector<Architecture> architectures_of(std::span<const Candidate> candidates) {
  std::vector<Architecture> architectures(candidates.size());
  std::ranges::transform(candidates, architectures.begin(), &Candidate::architecture);
  return architectures;
}

// What `train` needs to train these members again. Its plain settings are those of the first.
ModelSpec spec_of(std::span<const MemberRecord> records, std::span<const Holdout> holdouts, std::uint64_t seed) {
  const Member& first = records.front().member;
  const auto& [hidden, activation, bins] = first.architecture;
  ModelSpec spec = {hidden, first.settings, static_cast<int>(in_model(records).size()), activation, bins};
  spec.settings.seed = seed;
  for (const MemberRecord& record : records)
    spec.settings.epochs = std::max(spec.settings.epochs, record.constants.epochs);
  for (std::size_t i = 0; i < records.size(); ++i) {
    const Member& member = records[i].member;
    const Hyperparameters& own = member.settings;
    const double length = static_cast<double>(own.epochs) / static_cast<double>(spec.settings.epochs);
    spec.mix.push_back({member.architecture.hidden, member.architecture.activation, member.architecture.bins,
                        own.batch_size, own.learning_rate, own.dropout, own.weight_decay,
                        rounded(length, static_cast<int>(std::log10(spec.settings.epochs)) + 2), own.seed - seed,
                        member.weight, holdouts[i], member.only_calibrates});
  }
  return spec;
}

class Tuner {
 public:
  Tuner(TrainingData& data, const TuneSpec& options, const std::vector<Holdout>& holdouts, const TuneObserver& observer)
      : options_(options),
        device_(data.devices.front()),
        set_(data.set),
        clock_(data.clock),
        observer_(observer),
        limit_(options.trials ? HUGE_VAL : options.time_limit),
        refits_(refitted_networks(set_, options)),
        portfolio_(portfolio(device_, options)),
        runner_(device_),
        pool_(device_, holdouts, options.seed,
              std::min(kMostRecipes, refits_.value_or(kMostNetworks / static_cast<int>(holdouts.size())))) {}

  // Gives the model without its scores.
  std::optional<TuneResult> run() {
    if (!options_.trials) measure_speed();
    search();
    if (pool_.chosen().empty()) {
      if (observer_.should_stop()) return std::nullopt;
      throw DivergedError("every candidate failed; in the last, " + pool_.last_divergence());
    }
    TuneResult result = {{}, {}, pool_.attempts(), pool_.mixture_score(), pool_.validation_rows(), {}, {}};
    std::vector<Holdout> holdouts;
    const auto add = [&](const TrainedNetwork& network, const Holdout& holdout) -> Member& {
      result.states.push_back(network.state);
      holdouts.push_back(holdout);
      return result.members.emplace_back(network.record).member;
    };
    if (refits_) {
      for (const TrainedNetwork& network : refit()) add(network, {.is_validation = !set_.val->empty()});
    }
    const bool refitted = !result.members.empty();
    // The first fold's networks come first, so that a model which must stay small has one of each recipe.
    const bool needs_them = !refitted || (set_.calibration->empty() && set_.val->empty());
    for (std::size_t fold = 0; needs_them && fold < pool_.holdouts().size(); ++fold) {
      for (const CandidatePool::Entry& entry : pool_.chosen()) {
        Member& member = add(entry.networks[fold], pool_.holdouts()[fold]);
        member.weight = pool_.chosen().size() > 1 ? entry.weight : 1;
        member.only_calibrates = refitted || std::ssize(result.members) > refits_.value_or(kMostNetworks);
      }
    }
    result.spec = spec_of(result.members, holdouts, options_.seed);
    result.fit.model.schema = set_.schema;
    for (std::size_t i = 0; i < result.members.size(); ++i) {
      const MemberRecord& record = result.members[i];
      result.fit.model.members.push_back({record.shape, final_weights(result.states[i]), record.member.weight});
      result.fit.steps = std::max(result.fit.steps, record.cursor.step);
    }
    return result;
  }

 private:
  // Until it is time to score and hand over the model.
  [[nodiscard]] double seconds_left() const {
    constexpr double kShareToUse = 0.99;
    double weights = 0;
    for (const CandidatePool::Entry& entry : pool_.chosen()) {
      weights += static_cast<double>(entry.networks.size() * entry.networks.front().state.weights.size());
    }
    const auto rows = static_cast<double>(set_.test->size() + set_.val->size() + set_.calibration->size() +
                                          kCheckedRows + (set_.train->size() - pool_.training_rows()));
    return kShareToUse * limit_ + overrun_ - clock_.seconds() - runner_.seconds_to_predict(rows * weights) -
           observer_.seconds_to_reserve(weights);
  }

  [[nodiscard]] WaveRunner::Limits limits(const std::string& stage, double seconds) const {
    return {[this, stage] {
              observer_.progress(stage, clock_.seconds() / limit_);
              return observer_.should_stop();
            },
            [this, deadline = clock_.seconds() + seconds] { return clock_.seconds() >= deadline; }};
  }

  [[nodiscard]] int candidates_at_once() const {
    return ceil_div(runner_.networks_at_once(), static_cast<int>(pool_.holdouts().size()));
  }

  void measure_speed() {
    constexpr double kFirstProbeRows = 512, kShareOfLimit = 0.003, kLongEnough = 0.5;
    const double enough = std::min(kShareOfLimit * limit_, kLongEnough);
    std::vector<Candidate> probes = portfolio_;
    probes.resize(std::min<std::size_t>(probes.size(), candidates_at_once()));
    double epochs = kFirstProbeRows / static_cast<double>(pool_.training_rows());
    for (int run = 1; !observer_.should_stop(); ++run, epochs *= 4) {
      for (Candidate& probe : probes) probe.epochs = epochs;
      runner_.forget_times();  // Shorter runs were dominated by the cost of starting, and the first loads code.
      const Stopwatch wave;
      runner_.run(pool_.members_for(probes), limits("measuring the speed", HUGE_VAL));
      if (run > 1 && (wave.seconds() >= enough || epochs >= first_epochs(kFirstRows))) break;
      if (clock_.seconds() > kLeastTraining * limit_) break;
    }
    // The reserved time is a generous guess, and an untrained model is of no use, so a short limit may be overrun.
    overrun_ = std::max(0.0, kLeastTraining * (limit_ - clock_.seconds()) - seconds_left());
  }

  [[nodiscard]] double first_epochs(double rows_seen) const {
    const double epochs =
        std::clamp(rows_seen / static_cast<double>(pool_.training_rows()), kLeastFirstEpochs, kMostFirstEpochs);
    return std::min(epochs, static_cast<double>(options_.max_epochs));
  }

  // Shortens them all alike until their members take no longer than `seconds`. Returns by what factor.
  template <class MembersOf>
  double shorten(std::vector<Candidate>& candidates, double seconds, const MembersOf& members_of) const {
    double overall = 1;
    for (int pass = 0; pass < 3 && !options_.trials; ++pass) {  // Not all of the time is in proportion to the epochs.
      const double factor = std::max(seconds, 0.0) / runner_.seconds_for(members_of(candidates));
      if (!(factor < 1)) break;
      for (Candidate& candidate : candidates) {
        candidate.epochs = (candidate.epochs < 1 ? candidate.epochs : std::floor(candidate.epochs)) * factor;
      }
      overall *= factor;
    }
    return overall;
  }

  double shorten(std::vector<Candidate>& candidates, double seconds) const {
    return shorten(candidates, seconds,
                   [this](const auto& each) { return pool_.members_for(each, Purpose::kPlanning); });
  }

  // All get the same work, as far as that leaves them a sensible number of epochs.
  [[nodiscard]] std::vector<Candidate> first_round() const {
    const auto work = [&](const Candidate& each) {
      return row_work(device_.shape(each.architecture), each.settings.batch_size);
    };
    const double epochs = first_epochs(options_.trials ? kFirstRowsWithTrials : kFirstRows);
    double usual_work = 0;
    for (const Candidate& candidate : portfolio_)
      usual_work += work(candidate) / static_cast<double>(portfolio_.size());
    for (std::size_t count = std::min<std::size_t>(portfolio_.size(), options_.trials.value_or(INT_MAX));; --count) {
      std::vector<Candidate> candidates(portfolio_.begin(), portfolio_.begin() + static_cast<std::ptrdiff_t>(count));
      for (int number = 0; Candidate& candidate : candidates) {
        candidate.number = ++number;
        candidate.epochs =
            std::clamp(epochs * std::sqrt(usual_work / work(candidate)), 1.0, static_cast<double>(options_.max_epochs));
      }
      const double factor = shorten(candidates, kFirstRoundShare * seconds_left());
      if (count <= kLeastFirstRecipes || factor * epochs >= first_epochs(kLeastFirstRows)) return candidates;
    }
  }

  void run_round(int round, const std::vector<Candidate>& candidates) {
    WaveRunner::Limits until = limits(fmt::format("round {}", round), seconds_left());
    if (round == 1) until.exempt = pool_.holdouts().size();  // Or there would be no model at all.
    pool_.add(round, candidates, runner_.run(pool_.members_for(candidates), until));
    if (!pool_.chosen().empty()) observer_.round_finished(round, pool_);
  }

  void search() {
    const std::vector<Candidate> first = first_round();
    run_round(1, first);
    const auto most_epochs = static_cast<double>(options_.max_epochs);
    Proposer proposer(portfolio_, options_.trials
                                      ? std::min(most_epochs, kLongestWithTrials * first_epochs(kFirstRowsWithTrials))
                                      : most_epochs);
    const int wave = options_.trials ? kWaveWithTrials : candidates_at_once();
    int tried = static_cast<int>(first.size()), tried_at_gain = tried, round_of_gain = 1;
    double error = pool_.mixture_error();
    for (int round = 2; !pool_.chosen().empty() && !observer_.should_stop(); ++round) {
      const int count = std::min(wave, options_.trials.value_or(kMaxCandidates) - tried);
      const bool has_stalled = round - round_of_gain > kPatientRounds && tried - tried_at_gain >= kPatientCandidates;
      if (count <= 0 || (has_stalled && !options_.trials)) return;
      std::vector<Candidate> candidates = proposer.propose(pool_.attempts(), count, tried + 1);
      constexpr double kLeastUsefulLength = 0.3, kShareWorthUsing = 0.1;
      const double seconds = kPlannedShare * seconds_for_next_round();
      if (shorten(candidates, seconds) < kLeastUsefulLength && seconds < kShareWorthUsing * limit_) return;
      run_round(round, candidates);
      tried += count;
      if (pool_.mixture_error() >= kWorthwhileError * error) continue;
      error = pool_.mixture_error();
      tried_at_gain = tried;
      round_of_gain = round;
    }
  }

  // A candidate that wins must still be trained again in what is left.
  [[nodiscard]] double seconds_for_next_round() const {
    const double left = seconds_left();
    if (!refits_ || options_.trials) return left;
    const double refit = runner_.seconds_for(refit_members(chosen_candidates(), Purpose::kPlanning)) / kPlannedShare;
    return std::min(left - std::min(refit, kLongestRefit * limit_), left / 2);
  }

  [[nodiscard]] std::vector<Candidate> chosen_candidates() const {
    std::vector<Candidate> candidates;
    for (const CandidatePool::Entry& entry : pool_.chosen())
      candidates.push_back(pool_.attempts()[entry.attempt].candidate);
    return candidates;
  }

  // For the chosen candidates. One of each comes first, in case time runs out.
  [[nodiscard]] std::vector<Member> refit_members(std::span<const Candidate> candidates, Purpose purpose) const {
    std::vector<int> weights;
    for (const CandidatePool::Entry& entry : pool_.chosen()) weights.push_back(entry.weight);
    const std::vector<int> counts = apportion(*refits_, weights);
    std::vector<Member> members;
    for (int copy = 0; copy < counts.front(); ++copy) {
      for (std::size_t i = 0; i < counts.size() && copy < counts[i]; ++i) {
        Member member = member_for(candidates[i], set_.train, options_.seed + members.size(), purpose);
        member.val_rows = set_.val;
        member.held_out = set_.val->empty() ? nullptr : set_.val;
        member.weight = counts.size() > 1 ? rounded(static_cast<double>(weights[i]) / counts[i], 3) : 1;
        members.push_back(std::move(member));
      }
    }
    return members;
  }

  std::vector<TrainedNetwork> refit() {
    constexpr double kLeastLength = 0.2;  // Of the candidates' own, whose networks would otherwise be the better ones.
    std::vector<Candidate> candidates = chosen_candidates();
    std::vector<TrainedNetwork> networks;
    const auto members_of = [this](const auto& each) { return refit_members(each, Purpose::kPlanning); };
    if (shorten(candidates, kPlannedShare * seconds_left(), members_of) < kLeastLength && !options_.ensemble)
      return networks;
    WaveRunner::Limits until = limits("training on all rows", seconds_left());
    until.shares_threads = true;
    for (std::optional<TrainedNetwork>& network : runner_.run(refit_members(candidates, Purpose::kTraining), until)) {
      if (network && network->divergence.empty())
        networks.push_back(std::move(*network));
      else if (network)
        observer_.warning("a network is left out: " + network->divergence);
    }
    return networks;
  }

  const TuneSpec& options_;
  TrainingDevice& device_;
  const TrainingSet& set_;
  const Stopwatch& clock_;
  const TuneObserver& observer_;
  double limit_, overrun_ = 0;
  std::optional<int> refits_;
  std::vector<Candidate> portfolio_;
  WaveRunner runner_;
  CandidatePool pool_;
};

RowList rows_learned_from(const TuneResult& result, const TrainingSet& set) {
  std::vector<bool> seen(set.data.rows);
  for (const MemberRecord& record : in_model(result.members)) {
    for (const RowIndex row : *record.member.train_rows) seen[row] = true;
  }
  std::vector<RowIndex> rows;
  std::ranges::copy_if(*set.train, std::back_inserter(rows), [&](RowIndex row) { return seen[row]; });
  return rows.size() == set.train->size() ? set.train : make_row_list(std::move(rows));
}

// Such a network cannot be trained again from its settings.
bool has_sampled(const MemberRecord& record, const TrainingSet& set) {
  const Member& member = record.member;
  return member.train_rows->size() + (member.held_out && member.held_out != set.val ? member.held_out->size() : 0) <
         set.train->size();
}

}  // namespace

std::optional<TuneResult> tune(TrainingData& data, const TuneSpec& spec, double val_fraction,
                               const TuneObserver& observer) {
  Stopwatch phase;
  TrainingSet& set = data.set;
  std::vector<Holdout> holdouts = plan_holdouts(set, val_fraction);
  TuneSpec unbounded = spec;
  if (spec.choose_spans) unbounded.max_weights.reset();  // The spans that would not fit are not tried.
  std::vector<Architecture> architectures = architectures_of(portfolio(data.devices.front(), unbounded));
  if (spec.choose_spans) architectures.push_back(kSpanArchitecture);
  const EngineChoice announced = data.devices.front().choice(architectures);
  observer.starting(announced);
  if (spec.choose_spans) {
    choose_spans(data, spec, holdouts, observer);
    holdouts = plan_holdouts(set, val_fraction);
    const EngineChoice& now = data.devices.front().choice(architectures_of(portfolio(data.devices.front(), spec)));
    if (now.engine != announced.engine || now.notice != announced.notice) {
      observer.notice(fmt::format("with this history, the search has engine {}, precision {}{}{}", name_of(now.engine),
                                  name_of(now.precision), now.notice.empty() ? "" : "; ", now.notice));
    }
  }
  TrainingDevice& device = data.devices.front();
  std::optional<TuneResult> result = Tuner(data, spec, holdouts, observer).run();
  if (!result) return result;
  FitResult& fit = result->fit;
  fit.seconds.train = phase.lap();
  calibrate(fit, result->members, device);
  extend_loss_curve(fit.loss_curve, in_model(result->members), set.schema);
  fit.train = evaluate(fit.model, device, *sample_rows(result->members.front().member.train_rows, kCheckedRows, 0));
  score_held_out(fit, device);
  for (const std::string& warning : fit.warnings) observer.warning(warning);
  fit.seconds.eval = phase.lap();
  fit.seconds.total = fit.seconds.train + fit.seconds.eval;

  const RowList rows = rows_learned_from(*result, set);
  if (std::ranges::any_of(result->members, [&](const MemberRecord& each) { return has_sampled(each, set); })) {
    result->members.clear();
    result->states.clear();
  }
  if (rows != set.train) {
    set.notes.warnings.push_back(
        fmt::format("The model has learned from only {} of the {}; {}.", count_text(std::ssize(*rows)),
                    counted(std::ssize(*set.train), "training row"),
                    observer.should_stop() ? "tune was interrupted"
                                           : fmt::format("a longer {} would use them all", setting("time_limit"))));
    observer.warning(set.notes.warnings.back());
    set.train = rows;
  }
  if (result->spec.ensemble < spec.ensemble.value_or(0)) {
    observer.warning(fmt::format("the model has only {} of the {} networks that {} asked for", result->spec.ensemble,
                                 *spec.ensemble, setting("ensemble")));
  }
  return result;
}

}  // namespace mlptrain
