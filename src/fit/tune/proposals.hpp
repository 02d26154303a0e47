// Which candidates `tune` tries after its portfolio: changes to those in the mixture.
#pragma once

#include <map>

#include "fit/tune/pool.hpp"

namespace mlptrain {

class Proposer {
 public:
  // With `keeps_linear`, a borrowed architecture keeps its parent's linear path, which adds to its weights.
  Proposer(std::vector<Candidate> portfolio, double most_epochs, bool keeps_linear = false)
      : portfolio_(std::move(portfolio)), most_epochs_(most_epochs), keeps_linear_(keeps_linear) {}

  // So many new candidates, numbered from `first_number`. The attempts are changed about as often as they weigh, and
  // each goes through the kinds of change in one order. At least one of them has a weight.
  std::vector<Candidate> propose(std::span<const Attempt> attempts, int count, int first_number);

 private:
  [[nodiscard]] std::vector<Candidate> changes_of(const Candidate& parent) const;

  std::vector<Candidate> portfolio_;
  double most_epochs_;
  bool keeps_linear_;
  std::map<int, std::size_t> children_;  // How often each candidate has been changed, by its number.
  std::size_t borrowed_ = 0;             // How often a change has borrowed an architecture from the portfolio.
};

}  // namespace mlptrain
