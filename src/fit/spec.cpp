#include "fit/spec.hpp"

#include <fmt/core.h>

#include <cmath>

#include "core/setting.hpp"
#include "core/shape.hpp"
#include "data/words.hpp"
#include "mlptrain/error.hpp"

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

void check_spec(const ModelSpec& spec, const SplitOptions& split) {
  const auto& [hidden, settings, ensemble] = spec;
  require(!hidden.empty() && std::ssize(hidden) <= kMaxHiddenLayers, "hidden", static_cast<double>(hidden.size()),
          fmt::format("1 to {} layers", kMaxHiddenLayers));
  for (const int width : hidden) require_count("hidden", width, kMaxHiddenWidth);
  require_count("ensemble", ensemble, kMaxEnsemble);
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
  require_count("max_epochs", spec.max_epochs, kMaxTunedEpochs);
  check_spec(ModelSpec{spec.hidden.empty() ? Hidden{1} : spec.hidden, {}, spec.ensemble.value_or(1)}, split);
}

void note_clamped_batch(std::int64_t batch_size, TrainingSet& set) {
  if (batch_size <= std::ssize(*set.train)) return;
  set.notes.facts.push_back(fmt::format("{} is more than the training rows, so the batch size is clamped to those {}.",
                                        setting("batch_size", std::to_string(batch_size)),
                                        grouped(std::ssize(*set.train))));
}

std::vector<Member> make_members(const ModelSpec& spec, const TrainingSet& set) {
  if (spec.settings.patience > 0 && set.val->empty()) {
    throw InputError(fmt::format("{} needs validation rows, and there are none: raise {}", setting("patience"),
                                 setting("val_fraction")));
  }
  std::vector<Member> members(spec.ensemble, {spec.settings, set.train, set.val});
  for (std::size_t i = 0; i < members.size(); ++i) members[i].settings.seed += i;
  return members;
}

}  // namespace mlptrain
