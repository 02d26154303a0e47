#include "train/outcome.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "mlptrain/error.hpp"

namespace mlptrain {
namespace {

// The last step's update is never seen by a loss, so the final weights are tried on this many training rows.
constexpr std::size_t kTrialRows = 1024;

[[noreturn]] void diverged(const Track& member, const Schema& schema, std::string_view symptom) {
  const Cursor& cursor = member.cursor;
  const bool within_epoch = cursor.batch > 0 || cursor.status == Status::kDiverged;
  throw DivergedError(fmt::format("training diverged in epoch {}: {}. Try a lower rate, such as --lr {:.2g}{}{}",
                                  cursor.epoch + (within_epoch ? 1 : 0), symptom,
                                  std::min(member.recipe.learning_rate / 10, Hyperparameters().learning_rate),
                                  member.recipe.weight_decay > 0 ? ", or less --weight-decay" : "",
                                  is_standardized(schema) ? "" : ", or leave out --no-standardize"));
}

std::size_t shared_epochs(std::span<const Track> members) {
  std::size_t longest = 0;
  std::size_t limit = std::numeric_limits<std::size_t>::max();
  for (const Track& member : members) {
    longest = std::max(longest, member.history.size());
    if (member.running() || member.cursor.status == Status::kDiverged) limit = std::min(limit, member.history.size());
  }
  return std::min(longest, limit);
}

}  // namespace

Shape network_shape(const TrainingSet& set, std::vector<int> hidden) {
  return {set.data.inputs, std::move(hidden), set.data.outputs};
}

bool is_standardized(const Schema& schema) {
  const auto is_scaled = [](const Column& column) {
    return std::ranges::any_of(column.scaling, [](const Scaling& each) { return each.offset != 0 || each.scale != 1; });
  };
  return std::ranges::any_of(schema.features, is_scaled) || std::ranges::any_of(schema.targets, is_scaled);
}

void extend_history(std::vector<EpochRecord>& history, std::span<const Track> members, const Schema& schema) {
  const double scale = schema.targets.size() == 1 ? schema.targets.front().scaling.front().scale : 1;
  const double factor = scale * scale / static_cast<double>(members.size());
  const std::size_t end = shared_epochs(members);
  for (std::size_t epoch = history.size(); epoch < end; ++epoch) {
    EpochRecord mean{};
    for (const Track& member : members) {
      const EpochRecord& own = member.history[std::min(epoch, member.history.size() - 1)];
      mean.train_loss += own.train_loss * factor;
      mean.val_loss += own.val_loss * factor;
      mean.seconds = std::max(mean.seconds, own.seconds);
    }
    history.push_back(mean);
  }
}

void require_not_diverged(std::span<const Track> members, const Schema& schema) {
  for (const Track& member : members) {
    if (member.cursor.status == Status::kDiverged) diverged(member, schema, "the loss is not a finite number");
  }
}

void require_finite(const MemberState& state, const Track& member, const Schema& schema) {
  if (!all_finite(state.weights)) diverged(member, schema, "the weights are not finite numbers");
  if (!all_finite(state.first_moment) || !all_finite(state.second_moment)) {
    diverged(member, schema, "the gradients have overflowed");
  }
}

std::optional<Evaluation> evaluate(const Model& model, const TrainingSet& set, ResidentData& data,
                                   std::span<const RowIndex> rows) {
  if (rows.empty()) return std::nullopt;
  const std::ptrdiff_t targets = set.data.outputs;
  std::vector<double> actual;
  actual.reserve(rows.size() * targets);
  for (const RowIndex row : rows) {
    const auto first = set.actual.begin() + row * targets;
    actual.insert(actual.end(), first, first + targets);
  }
  std::vector<double> predicted = predict(model, data, rows);
  Scores scores = score(actual, predicted, set.data.outputs);
  return Evaluation{std::move(predicted), std::move(scores)};
}

Outcome collect_outcome(Trainer& trainer, std::size_t first, std::size_t count, const Schema& schema) {
  const std::span<const Track> members = trainer.tracks().subspan(first, count);
  require_not_diverged(members, schema);
  Outcome outcome;
  outcome.model = {trainer.shape(), schema, {}};
  outcome.stopped_early = true;
  for (std::size_t i = 0; i < count; ++i) {
    const Track& member = members[i];
    outcome.model.members.push_back(trainer.take_weights(first + i));
    if (outcome.model.members.back().empty()) require_finite(trainer.state(first + i), member, schema);
    outcome.steps = std::max(outcome.steps, member.cursor.step);
    outcome.stopped_early &= member.cursor.status == Status::kStoppedEarly;
    if (member.recipe.patience > 0) outcome.best_epochs.push_back(member.cursor.best_epoch);
  }
  extend_history(outcome.history, members, schema);
  return outcome;
}

void validate_outcome(Outcome& outcome, const Track& first_member, const TrainingSet& set, ResidentData& data) {
  const std::span<const RowIndex> trained_on = *first_member.member.train_rows;
  if (!all_finite(predict(outcome.model, data, trained_on.first(std::min(kTrialRows, trained_on.size()))))) {
    diverged(first_member, set.schema, "the predictions are not finite numbers");
  }
  outcome.val = evaluate(outcome.model, set, data, *first_member.member.val_rows);
}

Outcome make_outcome(Trainer& trainer, std::size_t first, std::size_t count, const TrainingSet& set,
                     ResidentData& data) {
  Outcome outcome = collect_outcome(trainer, first, count, set.schema);
  validate_outcome(outcome, trainer.tracks()[first], set, data);
  return outcome;
}

}  // namespace mlptrain
