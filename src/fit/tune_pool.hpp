// The candidates of `tune` that have been trained, and the best mixture of them.
#pragma once

#include <cmath>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "fit/tune_space.hpp"
#include "fit/tune_waves.hpp"

namespace mlptrain {

// One candidate, trained from fresh weights through a whole schedule.
struct Attempt {
  int round;  // From 1.
  Candidate candidate;
  Member member;             // The first of its networks.
  std::optional<Score> val;  // None: it diverged.
  double error = INFINITY;   // Its robust_error.
  double weight = 0;         // Its share of the mixture.
};

// The root of the squared error times the absolute error, over the target's variance. It is less swayed by a few
// outliers than the squared error is.
double robust_error(const Scores& scores);

class CandidatePool {
 public:
  // A candidate gets a network for each of `holdouts`, and a mixture has at most `most_members` candidates.
  CandidatePool(TrainingDevice& device, std::vector<Holdout> holdouts, std::uint64_t seed, int most_members);

  struct Entry {
    std::size_t attempt;
    std::vector<TrainedNetwork> networks;
    std::vector<float> errors;  // On the validation rows, in deviations of the targets.
    int weight = 0;
  };

  [[nodiscard]] const std::vector<Holdout>& holdouts() const { return holdouts_; }
  [[nodiscard]] std::int64_t training_rows() const { return std::ssize(*folds_.front().others); }
  [[nodiscard]] std::int64_t validation_rows() const;
  [[nodiscard]] std::vector<Member> members_for(std::span<const Candidate> candidates,
                                                Purpose purpose = Purpose::kTraining) const;

  // Scores those candidates whose networks are all there, and chooses the mixture again.
  void add(int round, std::span<const Candidate> candidates, std::vector<std::optional<TrainedNetwork>> networks);

  [[nodiscard]] const std::vector<Attempt>& attempts() const { return attempts_; }  // In the order of their numbers.
  [[nodiscard]] std::span<const Entry> chosen() const;                              // The heaviest first.
  [[nodiscard]] double mixture_error() const { return mixture_error_; }
  [[nodiscard]] Score mixture_score() const;
  [[nodiscard]] const std::string& last_divergence() const { return last_divergence_; }

 private:
  // Each fold's rows once, however many networks have held them out.
  [[nodiscard]] std::size_t distinct_folds() const { return holdouts_.front() == holdouts_.back() ? 1 : folds_.size(); }
  [[nodiscard]] Scores score_errors(std::span<const float> errors) const;
  [[nodiscard]] std::vector<float> errors_of(std::span<const TrainedNetwork> networks) const;
  void choose();

  TrainingDevice& device_;
  std::vector<Holdout> holdouts_;
  std::vector<Fold> folds_;
  std::vector<RowList> judged_rows_;  // A bounded sample of each fold's.
  std::uint64_t seed_;
  int most_members_;
  std::vector<Attempt> attempts_;
  std::vector<Entry> entries_;  // Those in the mixture, and then the best of the rest.
  double mixture_error_ = INFINITY;
  std::string last_divergence_;
};

}  // namespace mlptrain
