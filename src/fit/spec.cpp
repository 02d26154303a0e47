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
namespace {

void require(bool holds, std::string_view field, double value, std::string_view expected) {
  if (holds && std::isfinite(value)) return;
  throw InputError(fmt::format("{}: expected {}, found {}", setting(field), expected, value));
}

void require_count(std::string_view field, std::int64_t value, std::int64_t most) {
  require(value >= 1 && value <= most, field, static_cast<double>(value), fmt::format("1 to {}", most));
}

void require_share(std::string_view field, double value) {
  require(value >= 0 && value < 1, field, value, "a number of at least 0 and below 1");
}

}  // namespace

Architecture ModelSpec::architecture(const MemberSpec& member) const {
  return {member.hidden.value_or(hidden), member.activation.value_or(activation), member.bins.value_or(bins)};
}

std::vector<Architecture> ModelSpec::architectures() const {
  std::vector<Architecture> all(std::max<std::size_t>(mix.size(), 1), architecture());
  std::ranges::transform(mix, all.begin(), [&](const MemberSpec& member) { return architecture(member); });
  return all;
}

void check_spec(const ModelSpec& spec, const SplitOptions& split) {
  const Hyperparameters& settings = spec.settings;
  for (const auto& [hidden, activation, bins] : spec.architectures()) {
    require(!hidden.empty() && std::ssize(hidden) <= kMaxHiddenLayers, "hidden", static_cast<double>(hidden.size()),
            fmt::format("1 to {} layers", kMaxHiddenLayers));
    for (const int width : hidden) require_count("hidden", width, kMaxHiddenWidth);
    require(bins >= 0 && bins <= kMaxBins, "bins", bins, fmt::format("0 to {}", kMaxBins));
  }
  require_count("ensemble", spec.ensemble, kMaxEnsemble);
  if (!spec.mix.empty() && std::ranges::all_of(spec.mix, &MemberSpec::only_calibrates)) {
    throw InputError(fmt::format("{}: every network only calibrates, so there would be no model", setting("member")));
  }
  require_share("calibrate", split.calibrate);
  require_count("epochs", settings.epochs, kMaxEpochs);
  require(settings.batch_size > 0, "batch_size", static_cast<double>(settings.batch_size), "at least 1");
  require(settings.patience >= 0, "patience", static_cast<double>(settings.patience), "at least 0");
  require(settings.learning_rate > 0, "learning_rate", settings.learning_rate, "a number above 0");
  require(settings.weight_decay >= 0, "weight_decay", settings.weight_decay, "a number of at least 0");
  require_share("dropout", settings.dropout);
  require_share("warmup", settings.warmup);
  require_share("test_fraction", split.test_fraction);
  require_share("val_fraction", split.val_fraction);
  if (settings.patience > 0 && split.val_fraction == 0) {
    throw InputError(
        fmt::format("{} needs validation rows: give {} a share above 0", setting("patience"), setting("val_fraction")));
  }
}

void check_spec(const TuneSpec& spec, const SplitOptions& split) {
  if (split.val_fraction == 0) {
    throw InputError(
        fmt::format("tune judges its candidates on validation rows: give {} a share above 0", setting("val_fraction")));
  }
  require(spec.time_limit > 0, "time_limit", spec.time_limit, "a number above 0");
  require_count("trials", spec.trials.value_or(1), kMaxCandidates);
  require(spec.max_weights.value_or(1) > 0, "max_weights", static_cast<double>(spec.max_weights.value_or(1)),
          "at least 1");
  require_count("max_epochs", spec.max_epochs, kMaxTunedEpochs);
  check_spec(ModelSpec{spec.hidden.empty() ? Hidden{1} : spec.hidden, {}, spec.ensemble.value_or(1)}, split);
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
    members.push_back(
        {settings, fold.others, set.val, spec.architecture(own), own.weight, fold.chosen, own.only_calibrates});
  }
  return members;
}

}  // namespace mlptrain
