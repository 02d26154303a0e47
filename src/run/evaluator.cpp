#include "run/evaluator.hpp"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "core/random.hpp"
#include "mlptrain/error.hpp"
#include "model/predict.hpp"

namespace mlptrain {

// Keeps a random sample of a stream's rows, in order: all of them, or between half of `most` and `most`.
template <class Row>
class StreamSample {
 public:
  explicit StreamSample(std::size_t most) : most_(most) {}

  template <class Make>
  void offer(std::int64_t number, const Make& make) {
    const std::uint32_t draw = random_words(0, RandomUse::kSampling, number, 0, 0).word[0];
    if (draw > highest_) return;
    rows_.push_back({draw, make()});
    if (rows_.size() <= most_) return;
    highest_ /= 2;
    std::erase_if(rows_, [&](const auto& row) { return row.first > highest_; });
  }

  [[nodiscard]] auto rows() const { return std::views::values(rows_); }

 private:
  std::size_t most_;
  std::uint32_t highest_ = UINT32_MAX;
  std::vector<std::pair<std::uint32_t, Row>> rows_;
};

// What a report needs of the rows.
class Evaluator::ReportSample {
 public:
  explicit ReportSample(const Model& model)
      : model_(model),
        outcomes_(std::max(report::kLeastOutcomeRows, report::kMostOutcomes / model.outputs())),
        mean_(model.outputs()) {
    for (const Column& target : model.schema.targets) training_means_.push_back(target.fill);
  }

  void add(const Batch& batch, std::size_t row, std::span<const double> actual, std::span<const double> predicted) {
    mean_.add(actual, training_means_);
    outcomes_.offer(batch.numbers[row], [&] {
      return Outcome{batch.numbers[row],
                     batch.groups.empty() ? -1 : batch.groups[row],
                     std::string(batch.times.empty() ? "" : batch.times[row]),
                     {actual.begin(), actual.end()},
                     {predicted.begin(), predicted.end()}};
    });
    inputs_.offer(batch.numbers[row], [&] {
      const auto x = std::span(batch.data.x).subspan(row * batch.data.inputs, batch.data.inputs);
      return Inputs{{x.begin(), x.end()}, {actual.begin(), actual.end()}};
    });
  }

  // Completes a run whose summary is set.
  void add_to(report::StoredRun& run, std::span<const std::string> group_names, int threads) const {
    report::Outcomes& outcomes = run.outcomes;
    for (const Outcome& row : outcomes_.rows()) {
      outcomes.numbers.push_back(static_cast<double>(row.number));
      if (run.summary.has_groups) outcomes.groups.push_back(group_names[row.group]);
      if (!run.summary.time.time.empty()) outcomes.times.push_back(row.time);
      std::ranges::copy(row.actual, std::back_inserter(outcomes.actual));
      std::ranges::copy(row.predicted, std::back_inserter(outcomes.predicted));
    }
    Dataset data = {0, model_.schema.inputs(), model_.outputs(), {}, {}};
    std::vector<double> actual;
    std::vector<RowIndex> rows;
    for (const Inputs& row : inputs_.rows()) {
      rows.push_back(static_cast<RowIndex>(data.rows++));
      std::ranges::copy(row.x, std::back_inserter(data.x));
      std::ranges::copy(row.actual, std::back_inserter(actual));
    }
    report::Analysis& analysis = run.analysis.emplace();
    analysis.scored_on = "new";
    analysis.scored_rows = mean_.rows();
    analysis.mean = mean_.scores();
    report::explain(model_, data, actual, rows, threads, analysis);
  }

 private:
  struct Outcome {
    std::int64_t number;
    std::int32_t group;
    std::string time;
    std::vector<double> actual, predicted;
  };
  struct Inputs {
    std::vector<float> x;
    std::vector<double> actual;
  };

  const Model& model_;
  StreamSample<Outcome> outcomes_;
  StreamSample<Inputs> inputs_{4000};
  std::vector<double> training_means_;
  Scorer mean_;
};

Evaluator::Evaluator(const Model& model, Device device, std::optional<double> interval_level, bool for_report)
    : model_(model),
      device_(std::move(device)),
      interval_level_(interval_level),
      scorer_(model.outputs()),
      group_scorer_(model.outputs()),
      meter_(model.schema),
      sample_(for_report ? std::make_unique<ReportSample>(model) : nullptr) {
  if (interval_level) model.calibration.require(*interval_level);
}

Evaluator::~Evaluator() = default;

void Evaluator::add(const Batch& batch) {
  const std::size_t inputs = batch.data.inputs, targets = model_.outputs();
  const Prediction prediction = predict(model_, device_, batch.data);
  require_finite(model_, batch.data, prediction.values, batch.numbers);
  const std::vector<double> half_widths =
      interval_level_ ? model_.calibration.half_widths(prediction, *interval_level_) : std::vector<double>();
  scorer_.add(batch.actual, prediction.values, half_widths);
  for (std::size_t row = 0; row < batch.numbers.size(); ++row) {
    const auto actual = row_of(batch.actual, row, targets), predicted = row_of(prediction.values, row, targets);
    meter_.add(std::span(batch.data.x).subspan(row * inputs, inputs));
    if (!batch.groups.empty())
      group_scorer_.add(batch.groups[row], actual, predicted, row_of(half_widths, row, targets));
    if (sample_) sample_->add(batch, row, actual, predicted);
  }
}

Scores Evaluator::scores(std::span<const std::string> group_names) const {
  Scores scores = scorer_.scores();
  if (!std::isfinite(scores.overall.mse)) {
    throw InputError("the errors are too large to square; divide the target by a power of ten, and train again");
  }
  scores.interval_level = interval_level_.value_or(NAN);
  scores.per_group = group_scorer_.scores(group_names);
  return scores;
}

report::StoredRun Evaluator::stored_run(std::span<const std::string> group_names, const KeyColumns& keys) const {
  report::StoredRun run;
  report::RunSummary& summary = run.summary;
  summary.network = model_.describe();
  summary.members = std::ssize(model_.members);
  summary.targets = names_of(model_.schema.targets);
  summary.test = scores(group_names);
  summary.test_rows = rows();
  summary.has_groups = !summary.test->per_group.empty();
  summary.time = keys;
  sample_->add_to(run, group_names, device_.threads);
  run.analysis->drift = drift();
  return run;
}

}  // namespace mlptrain
