#include "fit/tune_history.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>
#include <utility>

#include "core/setting.hpp"
#include "features/span_subset.hpp"
#include "mlptrain/error.hpp"

namespace mlptrain {
namespace {

constexpr double kShareOfTime = 0.15;
constexpr std::int64_t kMostRows = 100'000;  // Each candidate gets a copy of these.
// How many rows a network sees, over all its epochs.
constexpr double kRowsToMeasure = 10'000, kRowsWithTrials = 500'000, kMostRowsSeen = 3e6;
constexpr double kMostEpochs = 200;
constexpr double kWorthwhileGain = 0.03;  // Longer spans must lower the error by this much.

// A sample of the folds' rows, and the folds as positions in it.
struct Sample {
  std::vector<RowIndex> rows;
  std::vector<Fold> folds;
};

Sample sample_folds(std::span<const Fold> folds, std::uint64_t seed) {
  Sample sample;
  // Each side is sampled apart, so that a small one keeps its rows.
  for (const RowList& side : {folds.front().chosen, folds.front().others}) {
    std::ranges::copy(*sample_rows(side, side == folds.front().chosen ? kMostRows / 5 : kMostRows, seed),
                      std::back_inserter(sample.rows));
  }
  std::ranges::sort(sample.rows);
  const auto positions = [&](const RowList& rows) {
    std::vector<RowIndex> found;
    for (const RowIndex row : *rows) {
      const auto at = std::ranges::lower_bound(sample.rows, row);
      if (at != sample.rows.end() && *at == row) found.push_back(static_cast<RowIndex>(at - sample.rows.begin()));
    }
    return make_row_list(std::move(found));
  };
  for (const Fold& fold : folds) {
    if (const Fold own = {positions(fold.chosen), positions(fold.others)}; !own.chosen->empty() && !own.others->empty())
      sample.folds.push_back(own);
  }
  return sample;
}

class SpanTrials {
 public:
  SpanTrials(const TrainingSet& set, const TuneSpec& spec, std::span<const Fold> folds, Device device,
             ComputeOptions options)
      : set_(set),
        sample_(sample_folds(folds, spec.seed)),
        device_(std::move(device)),
        options_(std::move(options)),
        most_epochs_(std::min(static_cast<double>(spec.max_epochs), kMostEpochs)),
        seed_(spec.seed) {
    recipe_ = {kSpanArchitecture,
               {.batch_size = 128,
                .learning_rate = 0.005,
                .dropout = 0,
                .weight_decay = 0.1,
                .schedule = Schedule::kCosine,
                .warmup = kWarmupForCosine}};
  }

  // Over all folds. Infinite if a network diverged, or was stopped.
  double error_with(const std::vector<int>& spans, double rows_seen, const std::function<bool()>& may_go_on) {
    const TrainingSet set = with_spans(set_, spans, &sample_.rows);
    TrainingDevice device(device_, options_, set);
    std::vector<Member> members;
    members.reserve(sample_.folds.size());
    for (const Fold& fold : sample_.folds) {
      recipe_.epochs = std::min(rows_seen / static_cast<double>(fold.others->size()), most_epochs_);
      members.push_back(member_for(recipe_, fold.others, seed_));
    }
    Trainer trainer = device.make_trainer(members);
    trainer.run([&] { return may_go_on() ? Next::kGoOn : Next::kPause; });
    training_seconds_ = trainer.seconds();
    if (!trainer.done()) return INFINITY;
    Scorer pooled(set.data.outputs);
    try {
      for (std::size_t i = 0; i < members.size(); ++i)
        evaluate(collect_result(trainer, i, 1, set.schema).model, device, *sample_.folds[i].chosen, &pooled);
    } catch (const DivergedError&) {
      return INFINITY;
    }
    const double error = robust_error(pooled.scores());
    return std::isnan(error) ? INFINITY : error;
  }

  [[nodiscard]] double training_seconds() const { return training_seconds_; }  // Of the last call.

 private:
  const TrainingSet& set_;
  Sample sample_;
  Device device_;
  ComputeOptions options_;
  double most_epochs_;
  std::uint64_t seed_;
  Candidate recipe_{};
  double training_seconds_ = 0;
};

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
  std::vector<Fold> folds;
  for (const Holdout& holdout : std::set(holdouts.begin(), holdouts.end()))
    folds.push_back(holdout_rows(data.set, holdout));

  const double limit = spec.trials ? INFINITY : spec.time_limit;
  const double seconds = kShareOfTime * (limit - data.clock.seconds()), deadline = data.clock.seconds() + 2 * seconds;
  const auto may_go_on = [&] {
    observer.progress("choosing the history", data.clock.seconds() / limit);
    return !observer.should_stop() && data.clock.seconds() < deadline;
  };
  SpanTrials trials(data.set, spec, folds, device, {options.device, engine.engine, engine.precision, options.threads});
  double rows_seen = kRowsWithTrials;
  if (!spec.trials) {
    for (int run = 0; run < 2; ++run)
      trials.error_with(all, kRowsToMeasure, may_go_on);  // The first loads the device's code.
    rows_seen = std::min(kMostRowsSeen,
                         kRowsToMeasure * seconds / static_cast<double>(all.size() + 1) / trials.training_seconds());
  }

  std::vector<double> errors;  // For each number of spans.
  for (auto end = all.begin(); errors.size() <= all.size() && may_go_on(); end += end != all.end() ? 1 : 0) {
    errors.push_back(trials.error_with({all.begin(), end}, rows_seen, may_go_on));
  }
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
