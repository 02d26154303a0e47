#include "fit/tune/proposals.hpp"

#include <algorithm>
#include <array>
#include <ranges>

#include "core/random.hpp"
#include "table/number.hpp"

namespace mlptrain {
namespace {

// How differently two recipes treat the data. Ranks make the largest difference, and the layers hardly any.
double unlikeness(const Candidate& a, const Candidate& b) {
  constexpr double kSlightDropout = 0.02;
  const Architecture &first = a.architecture, &second = b.architecture;
  return std::abs(std::log((a.settings.dropout + kSlightDropout) / (b.settings.dropout + kSlightDropout))) +
         (first.preparation.rank != second.preparation.rank ? 2 : 0) +
         (first.preparation.whiten != second.preparation.whiten ? 0.5 : 0) +
         (first.preparation.pairs != second.preparation.pairs ? 0.5 : 0) +
         (first.activation != second.activation ? 0.7 : 0) + ((first.bins > 0) != (second.bins > 0) ? 0.7 : 0) +
         (a.linear != b.linear ? 1 : 0);
}

// Longer training lowers the absolute error even where it overfits, so it is judged by the squared one.
double squared_error(const Attempt& attempt) { return attempt.val ? selection_error(*attempt.val) : HUGE_VAL; }

// The epochs that give `child` about the time of `parent`. A cheaper recipe gets more, but not in proportion.
double epochs_beside(const Candidate& parent, const Candidate& child) {
  return parent.epochs * std::sqrt(parent.row_work / child.row_work);
}

}  // namespace

std::optional<Candidate> Proposer::next_of_portfolio(std::span<const Attempt> attempts) {
  constexpr double kPromisingError = 1.5;
  auto first_round = attempts | std::views::filter([](const Attempt& each) {
                       return each.round == 1 && each.candidate.linear != Linear::kAlone;
                     });
  const double least = std::ranges::min(first_round, {}, &Attempt::error).error;
  while (!untried_.empty()) {
    Candidate next = untried_.front();
    untried_.erase(untried_.begin());
    const Attempt& nearest = *std::ranges::min_element(
        first_round, {}, [&](const Attempt& each) { return unlikeness(each.candidate, next); });
    next.epochs = std::min(epochs_beside(nearest.candidate, next), most_epochs_);
    if (nearest.error <= kPromisingError * least) return next;
  }
  return std::nullopt;
}

bool Proposer::length_pays(std::span<const Attempt> attempts) const {
  constexpr int kLatest = 2;
  constexpr double kWorthwhileError = 0.97;
  int seen = 0;
  for (const Attempt& each : std::views::reverse(attempts)) {
    const auto parent = parent_errors_.find(each.candidate.number);
    if (parent == parent_errors_.end()) continue;
    if (squared_error(each) < kWorthwhileError * parent->second) return true;
    if (++seen == kLatest) return false;
  }
  return true;
}

// It has other layers and bins, and mostly the parent's inputs. It keeps the parent's regularisation and about its
// cost.
Candidate Proposer::unlike(const Candidate& parent, int number) const {
  static constexpr std::array<std::pair<int, int>, 7> kLayers = {
      {{3, 64}, {4, 64}, {5, 64}, {3, 96}, {4, 96}, {2, 128}, {3, 128}}};
  static constexpr std::array<std::pair<int, int>, 4> kNarrowLayers = {{{2, 24}, {2, 40}, {3, 20}, {3, 32}}};
  static constexpr std::array kBins = {0, 0, 8, 16, 32, 64, 128};
  constexpr int kWidestNarrow = 40;           // Where so small a network does well, its variants stay small and smooth.
  constexpr std::uint32_t kInputChoices = 6;  // One of these changes the ranking, one the whitening and one the pairs.
  const RandomWords draws = random_words(seed_, RandomUse::kSampling, number, 1, 0);
  const bool is_narrow = parent.architecture.hidden.front() <= kWidestNarrow && parent.architecture.bins == 0;
  const auto [layers, width] =
      is_narrow ? kNarrowLayers[draws.word[0] % kNarrowLayers.size()] : kLayers[draws.word[0] % kLayers.size()];
  Preparation preparation = parent.architecture.preparation;
  const std::uint32_t choice = draws.word[1] % kInputChoices;
  if (choice == 0) preparation.rank = !preparation.rank;
  if (choice == 1) preparation = {.rank = preparation.rank, .whiten = !preparation.whiten};
  if (choice == 2) preparation = {.rank = preparation.rank, .pairs = !preparation.pairs};
  const Hyperparameters& own = parent.settings;
  std::optional<Candidate> child =
      adapt_({layers, width, draws.word[2] % 2 == 0 && !is_narrow ? Activation::kRelu : Activation::kSilu,
              is_narrow ? 0 : kBins[draws.word[3] % kBins.size()], preparation, own.learning_rate, own.dropout,
              own.weight_decay, parent.linear});
  if (!child) return parent;  // It still gets new seeds.
  const std::int64_t batch_size = child->settings.batch_size;
  child->settings = own;
  child->family = parent.family;
  child->settings.batch_size = batch_size;
  child->epochs = std::min(epochs_beside(parent, *child), most_epochs_);
  return *child;
}

std::optional<Candidate> Proposer::changed(const Candidate& parent, Change change, int number) const {
  constexpr double kLengthFactor = 2.5, kDecayFactor = 3, kLeastDecay = 0.003, kMostDecay = 3;
  static constexpr std::array kDropouts = {0.0, 0.02, 0.05, 0.1, 0.2, 0.35};
  const double dropout = parent.settings.dropout, decay = parent.settings.weight_decay;
  Candidate child = parent;
  const auto regularised = [&](double new_dropout, double new_decay) {
    child.settings.dropout = new_dropout;
    child.settings.weight_decay = rounded(std::clamp(new_decay, kLeastDecay, kMostDecay), 2);
    return child;
  };
  switch (change) {
    case Change::kLonger:
      if (1.2 * parent.epochs > most_epochs_) return std::nullopt;
      child.epochs = std::min(parent.epochs * kLengthFactor, most_epochs_);
      return child;
    case Change::kShorter:
      if (parent.epochs < 2 * kLengthFactor) return std::nullopt;
      child.epochs /= kLengthFactor;
      return child;
    case Change::kMoreRegularised:
      if (dropout >= kDropouts.back() && decay >= kMostDecay) return std::nullopt;
      return regularised(*std::upper_bound(kDropouts.begin(), kDropouts.end() - 1, dropout * 1.5),
                         decay * kDecayFactor);
    case Change::kLessRegularised:
      if (dropout == 0 && decay <= kLeastDecay) return std::nullopt;
      return regularised(*(std::lower_bound(kDropouts.begin() + 1, kDropouts.end(), dropout / 1.5) - 1),
                         decay / kDecayFactor);
    case Change::kUnlike:
      break;
  }
  return unlike(parent, number);
}

std::vector<Candidate> Proposer::propose(std::span<const Attempt> attempts, int count, int first_number) {
  using enum Change;
  static constexpr std::array kWithLength = {kLonger, kUnlike, kMoreRegularised, kUnlike, kLessRegularised, kShorter},
                              kWithoutLength = {kUnlike,  kMoreRegularised, kUnlike,
                                                kShorter, kLessRegularised, kLonger};
  const auto claim = [&](const Attempt& each) {
    // Ridge has nothing to change. Where it is the whole mixture, the networks take turns by their errors.
    constexpr double kSlight = 1e-9;
    if (each.candidate.linear == Linear::kAlone) return -1.0;
    return (each.weight > 0 ? each.weight : kSlight / (1 + each.error)) /
           static_cast<double>(1 + children_[each.candidate.number]);
  };
  const bool is_longer_better = length_pays(attempts);
  const auto& order = is_longer_better ? kWithLength : kWithoutLength;
  std::vector<Candidate> candidates;
  for (int number = first_number; number < first_number + count; ++number) {
    const Attempt& parent = *std::ranges::max_element(attempts, {}, claim);
    // While longer training may pay, it takes turns with the portfolio.
    std::optional<Candidate> child = changed_last_ || !is_longer_better ? next_of_portfolio(attempts) : std::nullopt;
    changed_last_ = !child;
    while (!child) {
      const Change change = order[children_[parent.candidate.number]++ % order.size()];
      child = changed(parent.candidate, change, number);
      if (child && change == kLonger) parent_errors_[number] = squared_error(parent);
    }
    candidates.emplace_back(*child).number = number;
  }
  return candidates;
}

}  // namespace mlptrain
