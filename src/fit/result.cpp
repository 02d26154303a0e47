#include "fit/result.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "core/setting.hpp"
#include "mlptrain/error.hpp"

namespace mlptrain {
namespace {

// No loss is computed after the last update, so the final weights are checked on this many training rows.
constexpr std::size_t kCheckedRows = 1024;

[[noreturn]] void diverged(const MemberRecord& member, const Schema& schema, std::string_view symptom) {
  const Cursor& cursor = member.cursor;
  const bool within_epoch = cursor.batch > 0 || cursor.status == Status::kDiverged;
  const double rate = std::min(member.recipe.learning_rate / 10, Hyperparameters().learning_rate);
  throw DivergedError(fmt::format("training diverged in epoch {}: {}. Try a lower rate, such as {}{}{}",
                                  cursor.epoch + (within_epoch ? 1 : 0), symptom,
                                  setting("learning_rate", fmt::format("{:.2g}", rate)),
                                  member.recipe.weight_decay > 0 ? ", or less " + setting("weight_decay") : "",
                                  is_standardized(schema) ? "" : ", or leave out " + setting("standardize", "false")));
}

std::size_t shared_epochs(std::span<const MemberRecord> members) {
  std::size_t longest = 0;
  std::size_t limit = std::numeric_limits<std::size_t>::max();
  for (const MemberRecord& member : members) {
    longest = std::max(longest, member.history.size());
    if (member.running() || member.diverged()) limit = std::min(limit, member.history.size());
  }
  return std::min(longest, limit);
}

}  // namespace

void extend_history(std::vector<EpochRecord>& history, std::span<const MemberRecord> members, const Schema& schema) {
  const double scale = schema.targets.size() == 1 ? schema.targets.front().scaling.front().scale : 1;
  const double factor = scale * scale / static_cast<double>(members.size());
  const std::size_t end = shared_epochs(members);
  for (std::size_t epoch = history.size(); epoch < end; ++epoch) {
    EpochRecord mean{};
    for (const MemberRecord& member : members) {
      const EpochRecord& own = member.history[std::min(epoch, member.history.size() - 1)];
      mean.train_loss += own.train_loss * factor;
      mean.val_loss += own.val_loss * factor;
      mean.seconds = std::max(mean.seconds, own.seconds);
    }
    history.push_back(mean);
  }
}

void require_not_diverged(std::span<const MemberRecord> members, const Schema& schema) {
  for (const MemberRecord& member : members) {
    if (member.diverged()) diverged(member, schema, "the loss is not a finite number");
  }
}

MemberState finite_state(Trainer& trainer, std::size_t member, const Schema& schema) {
  MemberState state = trainer.state(member);
  if (!all_finite(state.weights)) diverged(trainer.records()[member], schema, "the weights are not finite numbers");
  if (!all_finite(state.first_moment) || !all_finite(state.second_moment)) {
    diverged(trainer.records()[member], schema, "the gradients have overflowed");
  }
  return state;
}

void require_finite_predictions(const Model& model, const MemberRecord& first, TrainingDevice& device) {
  const std::span<const RowIndex> rows = *first.member.train_rows;
  if (!all_finite(predict(model, device.data(), rows.first(std::min(kCheckedRows, rows.size()))))) {
    diverged(first, model.schema, "the predictions are not finite numbers");
  }
}

std::optional<Evaluation> evaluate(const Model& model, TrainingDevice& device, std::span<const RowIndex> rows,
                                   Scorer* pooled) {
  if (rows.empty()) return std::nullopt;
  const std::size_t targets = model.shape.outputs;
  std::vector<double> predicted = predict(model, device.data(), rows);
  Scorer scorer(model.shape.outputs);
  for (std::size_t i = 0; i < rows.size(); ++i) {
    const auto actual = std::span(device.set().actual).subspan(rows[i] * targets, targets);
    scorer.add(actual, {&predicted[i * targets], targets});
    if (pooled != nullptr) pooled->add(actual, {&predicted[i * targets], targets});
  }
  return Evaluation{std::move(predicted), scorer.scores()};
}

FitResult collect_result(Trainer& trainer, std::size_t first, std::size_t count, const Schema& schema) {
  const std::span<const MemberRecord> members = trainer.records().subspan(first, count);
  require_not_diverged(members, schema);
  FitResult result;
  result.model = {trainer.shape(), schema, {}};
  result.stopped_early = true;
  for (std::size_t i = 0; i < count; ++i) {
    const MemberRecord& member = members[i];
    result.model.members.push_back(trainer.take_weights(first + i));
    if (result.model.members.back().empty()) finite_state(trainer, first + i, schema);  // Throws.
    result.steps = std::max(result.steps, member.cursor.step);
    result.stopped_early &= member.cursor.status == Status::kStoppedEarly;
    if (member.recipe.patience > 0) result.best_epochs.push_back(member.cursor.best_epoch);
  }
  return result;
}

}  // namespace mlptrain
