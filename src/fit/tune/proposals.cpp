#include "fit/tune/proposals.hpp"

#include <algorithm>
#include <array>

#include "table/number.hpp"

namespace mlptrain {

// In order: longer, more regularised, less regularised, shorter, and with another architecture, which is always last.
std::vector<Candidate> Proposer::changes_of(const Candidate& parent) const {
  constexpr double kLengthFactor = 2.5, kDecayFactor = 3, kLeastDecay = 0.003, kMostDecay = 3;
  static constexpr std::array kDropouts = {0.0, 0.02, 0.05, 0.1, 0.2, 0.35};
  const double dropout = parent.settings.dropout, decay = parent.settings.weight_decay;
  std::vector<Candidate> changes;
  const auto regularise = [&](double new_dropout, double new_decay) {
    Hyperparameters& settings = changes.emplace_back(parent).settings;
    settings.dropout = new_dropout;
    settings.weight_decay = rounded(std::clamp(new_decay, kLeastDecay, kMostDecay), 2);
  };
  if (1.2 * parent.epochs <= most_epochs_)
    changes.emplace_back(parent).epochs = std::min(parent.epochs * kLengthFactor, most_epochs_);
  if (dropout < kDropouts.back() || decay < kMostDecay)
    regularise(*std::upper_bound(kDropouts.begin(), kDropouts.end() - 1, dropout * 1.5), decay * kDecayFactor);
  if (dropout > 0 || decay > kLeastDecay)
    regularise(*(std::lower_bound(kDropouts.begin() + 1, kDropouts.end(), dropout / 1.5) - 1), decay / kDecayFactor);
  if (parent.epochs >= 2 * kLengthFactor) changes.emplace_back(parent).epochs /= kLengthFactor;

  // The last recipes are borrowed first, since a short first round leaves them out.
  const Candidate& other = portfolio_[portfolio_.size() - 1 - borrowed_ % portfolio_.size()];
  changes.push_back({other.architecture, parent.settings, parent.epochs, 0, other.row_work, other.linear});
  if (keeps_linear_ && other.linear == Linear::kNone) changes.back().linear = parent.linear;
  changes.back().settings.batch_size = other.settings.batch_size;
  return changes;
}

std::vector<Candidate> Proposer::propose(std::span<const Attempt> attempts, int count, int first_number) {
  const auto claim = [&](const Attempt& each) {
    // Ridge has nothing to change. Where it is the whole mixture, the networks take turns by their errors.
    constexpr double kSlight = 1e-9;
    if (each.candidate.linear == Linear::kAlone) return -1.0;
    return (each.weight > 0 ? each.weight : kSlight / (1 + each.error)) /
           static_cast<double>(1 + children_[each.candidate.number]);
  };
  std::vector<Candidate> candidates;
  for (int number = first_number; number < first_number + count; ++number) {
    const Candidate& parent = std::ranges::max_element(attempts, {}, claim)->candidate;
    const std::vector<Candidate> changes = changes_of(parent);
    const std::size_t change = children_[parent.number]++ % changes.size();
    if (change + 1 == changes.size()) ++borrowed_;
    candidates.emplace_back(changes[change]).number = number;
  }
  return candidates;
}

}  // namespace mlptrain
