// A model's own last predictions of a target. The one parameter says how many. Encoding gives the true values, which
// is what training takes; a RowModel puts the predictions in their place.
#include <fmt/core.h>

#include <algorithm>

#include "core/setting.hpp"
#include "features/target_past.hpp"
#include "mlptrain/error.hpp"

namespace mlptrain {
namespace {

bool is_dense(const Table& table, std::size_t first_target) {
  constexpr std::int64_t kRowsPerGap = 10;
  return std::ranges::all_of(std::span(table.columns).subspan(first_target), [&](const TableColumn& target) {
    return kRowsPerGap * (table.rows - target.seen(CellKind::kNumber).count - target.seen(CellKind::kBoolean).count) <=
           table.rows;
  });
}

struct FeedbackKind final : TransformKind {
  void fit(Schema& schema, const Fitting& fitting) const override {
    // Running free takes one row after another on one thread, which is too slow to try on a long log.
    constexpr std::int64_t kMostRowsToTry = 300'000;
    constexpr std::size_t kMostTargetsToTry = 8;
    constexpr int kValuesToTry = 6;
    const HistoryOptions& options = fitting.options;
    const bool has_values = is_dense(fitting.table, schema.features.size());
    if (options.feedback > 0 && !has_values) {
      throw InputError(fmt::format("{} needs the target in nine rows of ten; for rare values, see {}",
                                   setting("feedback"), setting("target_delay")));
    }
    const bool tries = options.choose_lags && has_values && options.target_delay == 0 &&
                       fitting.table.rows <= kMostRowsToTry && schema.targets.size() <= kMostTargetsToTry &&
                       !history_options_of(schema).lags.empty();
    const int count = options.feedback > 0 ? options.feedback : tries ? kValuesToTry : 0;
    for (std::size_t t = 0; t < schema.targets.size(); ++t) {
      schema.add({this,
                  schema.features.size() + t,
                  {static_cast<double>(count)},
                  std::vector(count, schema.targets[t].scaling.front())});
    }
  }

  std::string describe(const Transform& transform) const override {
    return fmt::format("the model's own last {} predictions", transform.scaling.size());
  }
  StoredForm stored_form() const override { return {.key = "feedback", .reads_target = true}; }
  std::size_t count_inputs(const Schema& /*schema*/, const Transform& stored) const override {
    if (stored.parameters.size() != 1 || !is_count(stored.parameters.front(), kMaxFeedback))
      throw InputError("feedback is out of range");
    return static_cast<std::size_t>(stored.parameters.front());
  }
  std::size_t state_size(const Transform& transform) const override { return transform.scaling.size(); }

  InputText input(const Schema& schema, const Transform& transform, std::size_t index) const override {
    return {fmt::format("{}_predicted{}", schema.name_of_source(transform), index + 1)};
  }

  void encode(const Transform& transform, const Strip& strip) const override {
    if (transform.source >= strip.table.columns.size()) return;
    const Column& target = strip.schema.column(transform.source);
    const auto [low, high] = feedback_range(target);
    for (const StripRow row : strip.rows) {
      const std::span past(strip.state(row), strip.state_size);
      for (std::size_t i = 0; i < past.size(); ++i) {
        const double value = std::isnan(past[i]) ? target.fill : past[i];
        strip.put(row, i, value, transform.scaling[i](value));
      }
      std::shift_right(past.begin(), past.end(), 1);  // This leaves the first as it is, which serves for a gap.
      if (const double cell = strip.table.columns[transform.source].cells[row.index]; !std::isnan(cell))
        past.front() = std::clamp(cell, low, high);
    }
  }
};

}  // namespace

const TransformKind& kFeedback = FeedbackKind();

}  // namespace mlptrain
