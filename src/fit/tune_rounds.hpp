// The search of `tune`: candidates train on part of the training rows and are judged on the rest.
#pragma once

#include <cmath>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "data/split.hpp"
#include "fit/result.hpp"
#include "fit/tune_budget.hpp"
#include "fit/tune_space.hpp"

namespace mlptrain {

// One candidate, trained from fresh weights through a whole schedule.
struct Attempt {
  int round;  // From 1; 0 measured the throughput.
  Candidate candidate;
  Member member;             // The first of its networks.
  std::optional<Score> val;  // Of the mean over its seeds. None: it diverged.
  double error = INFINITY;   // Expected of the final ensemble. Candidates are ranked by this.
};

// The rows that judge candidates. Throws InputError where the rows or groups are too few to hold any out.
std::vector<Fold> validation_folds(const TrainingSet& set, SplitOptions split);

// The root of the squared error times the absolute error, over the target's variance. On real tables a few outliers
// make up much of the squared error, and a choice by that alone would go to the network that was luckiest with them.
double robust_error(const Scores& scores);

class CandidateSearch {
 public:
  // Asked before each group of networks with the seconds that it should take, and after each chunk with 0.
  using MayGoOn = std::function<bool(double seconds_needed)>;

  // The winner is to be trained `ensemble` times. Throws InputError where the rows are too few to hold any out.
  CandidateSearch(TrainingDevice& device, const SplitOptions& split, std::int64_t max_epochs, int ensemble,
                  int concurrent);

  // The attempts that were finished, best first. Earlier candidates go first, as far as their shapes allow.
  std::vector<Attempt> run_round(int round, std::span<const Candidate> candidates, double work,
                                 const MayGoOn& may_go_on);

  // Trains a full wave of the candidate, to measure the throughput. Returns the seconds that were spent on training.
  double warm_up(const Candidate& candidate, double work, const MayGoOn& may_go_on);

  [[nodiscard]] SearchSize size(const Candidate& usual) const;
  [[nodiscard]] std::int64_t validation_rows() const;
  [[nodiscard]] const Throughput& throughput() const { return throughput_; }
  [[nodiscard]] const std::vector<Attempt>& attempts() const { return attempts_; }

  // The best attempt of all rounds. Its first fold's networks are kept, in case no time is left to train others.
  struct Best {
    Attempt attempt;
    FitResult result;
  };
  [[nodiscard]] const std::optional<Best>& best() const { return best_; }
  [[nodiscard]] const std::string& last_divergence() const { return last_divergence_; }

 private:
  [[nodiscard]] std::size_t networks() const { return folds_.size() * seeds_; }  // For each candidate.
  [[nodiscard]] std::vector<Member> members_for(std::span<const Candidate> group, double work) const;
  double train_group(int round, std::span<const Candidate> group, double work, const MayGoOn& may_go_on);
  void score_attempt(Attempt attempt, Trainer& trainer, std::size_t first);

  TrainingDevice& device_;
  std::vector<Fold> folds_;
  std::int64_t max_epochs_;
  int ensemble_;
  int seeds_;  // Networks for each fold, which differ only by their seed.
  Throughput throughput_;
  double measured_seconds_ = 0;  // The training time behind throughput_, with older time discounted.
  std::vector<Attempt> attempts_;
  std::optional<Best> best_;
  std::string last_divergence_;
};

}  // namespace mlptrain
