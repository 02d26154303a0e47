#include "fit/tune/spans.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "core/setting.hpp"
#include "features/span_subset.hpp"
#include "mlptrain/error.hpp"

namespace mlptrain {
namespace {

constexpr double kShareOfTime = 0.15;
constexpr std::int64_t kMostRows = 100'000;  // Each trial copies so many rows to train on, and a fifth as many more.
// A network sees so many rows over all its epochs.
constexpr double kRowsToMeasure = 10'000, kRowsWithTrials = 500'000, kMostRowsSeen = 3e6;
constexpr double kMostEpochs = 200;
constexpr double kWorthwhileGain = 0.03;  // Longer spans must lower the error by this much.

struct SpanTrial {
  double error = INFINITY;  // It is pooled over the folds, and stays infinite if a network diverged or was stopped.
  double training_seconds = 0;
};

SpanTrial try_spans(TrainingDevice& device, std::span<const Fold> folds, const TuneSpec& spec, double rows_seen,
                    const std::function<bool()>& may_go_on) {
  Candidate recipe = {kSpanArchitecture, recipe_settings(128, 0.005, 0, 0.1)};
  std::vector<Member> members;
  for (const Fold& fold : folds) {
    recipe.epochs = std::min(
        {rows_seen / static_cast<double>(fold.others->size()), kMostEpochs, static_cast<double>(spec.max_epochs)});
    members.push_back(recipe.member(fold.others, spec.seed));
  }
  Trainer trainer = device.make_trainer(members);
  trainer.run([&] { return may_go_on() ? Next::kGoOn : Next::kPause; });
  if (!trainer.done()) return {INFINITY, trainer.seconds()};
  Scorer pooled(device.set().data.outputs);
  try {
    for (std::size_t i = 0; i < folds.size(); ++i)
      evaluate(collect_result(trainer, i, 1, device.set().schema).model, device, *folds[i].chosen, &pooled);
  } catch (const DivergedError&) {
    return {INFINITY, trainer.seconds()};
  }
  return {std::fmin(robust_error(pooled.scores()), INFINITY), trainer.seconds()};
}

// The positions in `sample`, which is sorted, of those of the rows that it has.
RowList positions_in(const std::vector<RowIndex>& sample, const RowList& rows) {
  std::vector<RowIndex> positions;
  for (const RowIndex row : *rows) {
    const auto at = std::ranges::lower_bound(sample, row);
    if (at != sample.end() && *at == row) positions.push_back(static_cast<RowIndex>(at - sample.begin()));
  }
  return make_row_list(std::move(positions));
}

}  // namespace

void choose_spans(TrainingData& data, const TuneSpec& spec, std::span<const Holdout> holdouts,
                  const TuneObserver& observer) {
  const Device device = data.devices.front().info();
  const ComputeOptions options = data.devices.front().options();
  // Every trial has the engine that was announced, which can train on all the spans and so on fewer.
  const EngineChoice engine = data.devices.front().choice({kSpanArchitecture});
  data.devices.clear();
  std::vector<int> all = history_options_of(data.set.schema).spans;
  const std::vector<RowIndex> no_rows;
  while (!all.empty() && !has_room_for(with_spans(data.set, all, &no_rows).data.inputs, data.set, spec)) all.pop_back();

  // The two sides of a fold are sampled apart, so that a small one keeps its rows.
  const Fold first = holdout_rows(data.set, holdouts.front());
  std::vector<RowIndex> sample = *sample_rows(first.chosen, kMostRows / 5, spec.seed);
  std::ranges::copy(*sample_rows(first.others, kMostRows, spec.seed), std::back_inserter(sample));
  std::ranges::sort(sample);
  std::vector<Fold> folds;
  for (const Holdout& holdout : std::set(holdouts.begin(), holdouts.end())) {
    const Fold whole = holdout_rows(data.set, holdout);
    const Fold own = {positions_in(sample, whole.chosen), positions_in(sample, whole.others)};
    if (!own.chosen->empty() && !own.others->empty()) folds.push_back(own);
  }

  const double limit = spec.trials ? INFINITY : spec.time_limit;
  const double seconds = kShareOfTime * (limit - data.clock.seconds()), deadline = data.clock.seconds() + 2 * seconds;
  const auto may_go_on = [&] {
    observer.progress("choosing the history", data.clock.seconds() / limit);
    return !observer.should_stop() && data.clock.seconds() < deadline;
  };
  const auto trial = [&](std::size_t count, double rows_seen) {
    const TrainingSet set = with_spans(data.set, {all.begin(), all.begin() + count}, &sample);
    TrainingDevice own(device, {options.device, engine.engine, engine.precision, options.threads}, set);
    return try_spans(own, folds, spec, rows_seen, may_go_on);
  };
  double rows_seen = kRowsWithTrials;
  if (!spec.trials) {
    trial(all.size(), kRowsToMeasure);  // The first trial also loads the device's code.
    const double rows_per_second = kRowsToMeasure / trial(all.size(), kRowsToMeasure).training_seconds;
    rows_seen = std::min(kMostRowsSeen, rows_per_second * seconds / static_cast<double>(all.size() + 1));
  }

  std::vector<double> errors;  // There is one for each number of spans, from none.
  while (errors.size() <= all.size() && may_go_on()) errors.push_back(trial(errors.size(), rows_seen).error);
  const double least = errors.empty() ? 0 : std::ranges::min(errors);
  const auto count =
      std::ranges::find_if(errors, [&](double error) { return (1 - kWorthwhileGain) * error <= least; }) -
      errors.begin();
  if (errors.size() <= all.size() && !observer.should_stop()) {
    observer.warning(
        fmt::format("time ran out before every length of history was tried; a longer {} would try them all",
                    setting("time_limit")));
  }

  data.set = with_spans(data.set, {all.begin(), all.begin() + count});
  data.devices.emplace_back(device, options, data.set);
  std::vector<std::string> facts = describe_history(data.set.schema);
  facts.insert(facts.begin(), count == 0
                                  ? "No average of the past was found to lower the validation error, so none is used."
                                  : fmt::format("Averages of the past lowered the validation error by {:.0f}%.",
                                                100 * (1 - errors[count] / errors.front())));
  for (const std::string& fact : facts) observer.notice(data.set.notes.facts.emplace_back(fact));
}

}  // namespace mlptrain
