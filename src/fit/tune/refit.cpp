#include "fit/tune/refit.hpp"

#include <algorithm>

#include "table/number.hpp"

namespace mlptrain {
namespace {

// For each network, the position of its candidate among the chosen.
std::vector<std::size_t> refit_order(const CandidatePool& pool, std::size_t networks) {
  std::vector<int> weights(pool.chosen().size());
  std::ranges::transform(pool.chosen(), weights.begin(), &CandidatePool::Entry::weight);
  return apportion(networks, weights);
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
                        member.weight, holdouts[i], member.only_calibrates,
                        member.linear == Linear::kNone ? std::nullopt : std::optional(member.linear)});
  }
  return spec;
}

}  // namespace

std::vector<std::size_t> apportion(std::size_t total, std::span<const int> weights) {
  std::vector<std::size_t> places;
  std::vector<int> counts(weights.size());
  while (places.size() < total) {
    std::size_t next = 0;
    for (std::size_t i = 1; i < counts.size(); ++i) {
      if (weights[i] * (2 * counts[next] + 1) > weights[next] * (2 * counts[i] + 1)) next = i;
    }
    ++counts[places.emplace_back(places.size() < weights.size() ? places.size() : next)];
  }
  return places;
}

Wave refit_wave(const CandidatePool& pool, int networks, const TrainingSet& set) {
  Wave wave = {{}, 1, std::ssize(*set.train)};
  for (const std::size_t i : refit_order(pool, networks))
    wave.candidates.push_back(pool.attempts()[pool.chosen()[i].attempt].candidate);
  return wave;
}

std::vector<Member> refit_members(const CandidatePool& pool, const Wave& wave, const TrainingSet& set,
                                  std::uint64_t seed) {
  const std::vector<std::size_t> order = refit_order(pool, wave.candidates.size());
  std::vector<Member> members;
  for (std::size_t i = 0; i < order.size(); ++i) {
    Member& member = members.emplace_back(wave.candidates[i].member(set.train, seed + i));
    member.val_rows = set.val;
    member.held_out = set.val->empty() ? nullptr : set.val;
    const double share = static_cast<double>(pool.chosen()[order[i]].weight) / std::ranges::count(order, order[i]);
    member.weight = pool.chosen().size() > 1 ? rounded(share, 3) : 1;
  }
  return members;
}

TuneResult assemble(const CandidatePool& pool, const std::vector<TrainedNetwork>& refitted, const TrainingSet& set,
                    const TuneSpec& spec) {
  TuneResult result = {{}, {}, pool.attempts(), pool.mixture_score(), pool.validation_rows(), {}, {}};
  result.fit.model.schema = set.schema;
  std::vector<Holdout> holdouts;
  const auto add = [&](const TrainedNetwork& network, const Holdout& holdout, double weight) -> Member& {
    result.fit.model.members.emplace_back(network_of(network.record, final_weights(network.state))).share = weight;
    result.fit.steps = std::max(result.fit.steps, network.record.cursor.step);
    result.states.push_back(network.state);
    holdouts.push_back(holdout);
    result.members.emplace_back(network.record).member.weight = weight;
    return result.members.back().member;
  };
  const bool is_refitted = refitted.size() >= pool.chosen().size();
  for (std::size_t i = 0; is_refitted && i < refitted.size(); ++i)
    add(refitted[i], {.is_validation = !set.val->empty()}, refitted[i].record.member.weight);

  // The first fold's networks come first, so that a model which must stay small has one of each recipe.
  const bool needs_own = !is_refitted || (set.calibration->empty() && set.val->empty());
  const int most = refitted_networks(set, spec);
  for (std::size_t fold = 0; needs_own && fold < pool.holdouts().size(); ++fold) {
    for (const CandidatePool::Entry& entry : pool.chosen()) {
      Member& member = add(entry.networks[fold], pool.holdouts()[fold], pool.chosen().size() > 1 ? entry.weight : 1);
      member.only_calibrates = is_refitted || (most > 0 && std::ssize(result.members) > most);
    }
  }
  result.spec = spec_of(result.members, holdouts, spec.seed);
  return result;
}

}  // namespace mlptrain
