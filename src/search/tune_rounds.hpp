// The search of `tune`: candidates train on part of the training rows and are judged on the rest.
#pragma once

#include <cmath>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "search/folds.hpp"
#include "search/tune_budget.hpp"
#include "search/tune_space.hpp"
#include "train/outcome.hpp"

namespace mlptrain {

// One candidate, trained from fresh weights through a whole schedule.
struct Attempt {
  int round;  // From 1; 0 measured the pace.
  Candidate candidate;
  Member member;             // The first of its networks.
  std::optional<Score> val;  // Of the twins' mean. None: it diverged.
  double error = INFINITY;   // What the final ensemble is expected to have. Candidates are judged by this.
};

class Tournament {
 public:
  // Asked before each group of networks with the seconds that it should take, and after each chunk with 0.
  using MayGoOn = std::function<bool(double seconds_needed)>;

  // The winner is to be trained `ensemble` times. Throws InputError where the rows are too few to hold any out.
  Tournament(Workbench& bench, const SplitOptions& split, std::int64_t most_epochs, int ensemble, int lanes);

  // The attempts that were finished, best first. Earlier candidates go first, as far as their shapes allow.
  std::vector<Attempt> play(int round, std::span<const Candidate> candidates, double work, const MayGoOn& may_go_on);

  // Fills all lanes with the candidate, to measure the pace. Returns the seconds that were spent on training.
  double warm_up(const Candidate& candidate, double work, const MayGoOn& may_go_on);

  [[nodiscard]] SearchSize size(const Candidate& usual) const;
  [[nodiscard]] std::int64_t validation_rows() const;
  [[nodiscard]] const Pace& pace() const { return pace_; }
  [[nodiscard]] const std::vector<Attempt>& attempts() const { return attempts_; }

  // Of all rounds. Its first networks are kept, for the case that no time is left to train another.
  struct Leader {
    Attempt attempt;
    Outcome outcome;
  };
  [[nodiscard]] const std::optional<Leader>& leader() const { return leader_; }
  [[nodiscard]] const std::string& last_divergence() const { return last_divergence_; }

  [[nodiscard]] std::string log_text() const;  // The content of tuning.csv.

 private:
  [[nodiscard]] std::size_t networks() const { return folds_.size() * twins_; }  // For each candidate.
  [[nodiscard]] std::vector<Member> members_for(std::span<const Candidate> group, double work) const;
  double train_group(int round, std::span<const Candidate> group, double work, const MayGoOn& may_go_on);
  void judge(Attempt attempt, Trainer& trainer, std::size_t first);

  Workbench& bench_;
  std::vector<Fold> folds_;
  std::int64_t most_epochs_;
  int ensemble_;
  int twins_;  // Networks for each fold, which differ only by their seed.
  Pace pace_;
  double paced_seconds_ = 0;  // What pace_ rests on.
  std::vector<Attempt> attempts_;
  std::optional<Leader> leader_;
  std::string last_divergence_;
};

}  // namespace mlptrain
