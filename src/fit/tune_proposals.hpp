// Which candidates `tune` tries after its portfolio: changes to those in the mixture, of the kinds that have paid.
#pragma once

#include <array>
#include <map>
#include <span>
#include <vector>

#include "fit/tune_pool.hpp"

namespace mlptrain {

class Proposer {
 public:
  Proposer(std::vector<Candidate> portfolio, double most_epochs)
      : portfolio_(std::move(portfolio)), most_epochs_(most_epochs) {}

  // So many new candidates, numbered from `first_number`. At least one of the attempts has a weight.
  std::vector<Candidate> propose(std::span<const Attempt> attempts, int count, int first_number);

 private:
  enum Change { kLonger, kMoreRegular, kLessRegular, kShorter, kOtherRecipe, kLowerRate, kHigherRate, kChanges };

  struct Origin {
    int parent;
    Change change;
  };

  [[nodiscard]] std::array<double, kChanges> expected_gains(std::span<const Attempt> attempts) const;
  [[nodiscard]] bool applies(Change change, const Candidate& parent) const;
  Candidate changed(Candidate candidate, Change change);

  std::vector<Candidate> portfolio_;
  double most_epochs_;
  std::map<int, Origin> origins_;  // By the candidate's number.
  std::size_t borrowed_recipes_ = 0;
};

}  // namespace mlptrain
