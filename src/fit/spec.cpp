#include "fit/spec.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "core/setting.hpp"
#include "core/shape.hpp"
#include "mlptrain/error.hpp"
#include "table/words.hpp"

namespace mlptrain {

void MemberSpec::set_architecture(const Architecture& architecture, const Preparation& usual) {
  hidden = architecture.hidden;
  activation = architecture.activation;
  bins = architecture.bins;
  if (architecture.preparation.rank != usual.rank) rank = !usual.rank;
  if (architecture.preparation.whiten != usual.whiten) whiten = !usual.whiten;
  if (architecture.preparation.pairs != usual.pairs) pairs = !usual.pairs;
  bounds = architecture.bounds;
}

Architecture ModelSpec::architecture(const MemberSpec& member) const {
  return {member.hidden.value_or(hidden),
          member.activation.value_or(activation),
          member.bins.value_or(bins),
          {member.rank.value_or(preparation.rank), member.whiten.value_or(preparation.whiten),
           member.pairs.value_or(preparation.pairs)},
          member.bounds};
}

std::vector<Architecture> ModelSpec::architectures() const {
  std::vector<Architecture> all(std::max<std::size_t>(mix.size(), 1), architecture());
  std::ranges::transform(mix, all.begin(), [&](const MemberSpec& member) { return architecture(member); });
  return all;
}

void note_clamped_batch(std::int64_t batch_size, TrainingSet& set) {
  if (batch_size <= std::ssize(*set.train)) return;
  set.notes.facts.push_back(fmt::format("{} is more than the training rows, so the batch size is clamped to those {}.",
                                        setting("batch_size", std::to_string(batch_size)),
                                        count_text(std::ssize(*set.train))));
}

Fold holdout_rows(const TrainingSet& set, const Holdout& holdout) {
  if (holdout.folds == 0) return {holdout.is_validation && !set.val->empty() ? set.val : nullptr, set.train};
  SplitOptions split = set.split;
  if (set.keys.groups.empty() && set.schema.has_history()) split.kind = SplitKind::kTail;
  if (holdout.is_mixed && !set.keys.groups.empty()) split.kind = SplitKind::kRandom;
  return FoldCutter(*set.train, set.keys, split).fold(holdout.fold, holdout.folds);
}

std::vector<Member> make_members(const ModelSpec& spec, const TrainingSet& set) {
  if (spec.settings.patience > 0 && set.val->empty()) {
    throw InputError(fmt::format("{} needs validation rows, and there are none: raise {}", setting("patience"),
                                 setting("val_fraction")));
  }
  std::vector<MemberSpec> mix = spec.mix;
  for (int i = 0; spec.mix.empty() && i < spec.ensemble; ++i) mix.emplace_back().seed = i;
  std::ranges::stable_partition(mix, std::logical_not(), &MemberSpec::only_calibrates);
  std::map<Holdout, Fold> folds;
  std::vector<Member> members;
  for (const MemberSpec& own : mix) {
    if (!folds.contains(own.holdout)) folds[own.holdout] = holdout_rows(set, own.holdout);
    const Fold& fold = folds[own.holdout];
    Hyperparameters settings = spec.settings;
    settings.seed += own.seed;
    settings.epochs = std::max<std::int64_t>(1, std::llround(own.length * static_cast<double>(settings.epochs)));
    settings.batch_size = own.batch_size.value_or(settings.batch_size);
    settings.learning_rate = own.learning_rate.value_or(settings.learning_rate);
    settings.dropout = own.dropout.value_or(settings.dropout);
    settings.weight_decay = own.weight_decay.value_or(settings.weight_decay);
    members.push_back({settings, fold.others, set.val, spec.architecture(own), own.weight, fold.chosen,
                       own.only_calibrates, spec.linear_of(own)});
  }
  return members;
}

}  // namespace mlptrain
