#include "run/evaluation.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <optional>
#include <ranges>

#include "core/atomic_file.hpp"
#include "core/random.hpp"
#include "csv/batch_reader.hpp"
#include "data/words.hpp"
#include "mlptrain/error.hpp"
#include "model/predict.hpp"
#include "report/extras.hpp"
#include "report/json.hpp"
#include "run/run_folder.hpp"
#include "run/sweep_folder.hpp"

namespace mlptrain {
namespace {

constexpr const char* kEvaluationFile = "evaluation.json";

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
class ReportSample {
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

FolderClaim claim_report_folder(const Destination& destination, const Source& source) {
  FolderClaim folder(destination.out);
  if (is_run_folder(folder.path()) || is_sweep_folder(folder.path())) {
    throw InputError(
        fmt::format("{} holds a run, whose own report would be lost; choose another --out", destination.out));
  }
  if (!destination.force && !folder.contents().empty() && !std::filesystem::exists(folder.path() / kEvaluationFile)) {
    throw InputError(
        fmt::format("{} is not empty; choose another --out, or add --force to write into it", destination.out));
  }
  refuse_to_overwrite(folder.path() / kEvaluationFile, source.paths);
  return folder;
}

}  // namespace

NewScores evaluate_files(const Model& model, const Source& source, const Device& device, const Destination& destination,
                         std::optional<double> interval_level) {
  if (interval_level) model.calibration.require(*interval_level);
  BatchReader reader({source.paths, source.read, source.keys, /*finds_time=*/true}, model.schema, Targets::kRequired,
                     device.threads);
  std::optional<FolderClaim> folder;
  std::optional<ReportSample> sample;
  if (!destination.out.empty()) {
    folder.emplace(claim_report_folder(destination, source));
    sample.emplace(model);
  }
  const std::size_t inputs = model.schema.inputs(), targets = model.outputs();
  Scorer scorer(model.outputs());
  GroupScorer group_scorer(model.outputs());
  DriftMeter meter(model.schema);
  for (Batch batch; reader.next(batch);) {
    const Prediction prediction = predict(model, device, batch.data);
    const std::vector<double>& predicted = prediction.values;
    const std::vector<double> half_widths =
        interval_level ? model.calibration.half_widths(prediction, *interval_level) : std::vector<double>();
    require_finite(model, batch.data, predicted, batch.numbers);
    scorer.add(batch.actual, predicted, half_widths);
    for (std::size_t row = 0; row < batch.numbers.size(); ++row) {
      const auto actual = row_of(batch.actual, row, targets), own = row_of(predicted, row, targets);
      meter.add(std::span(batch.data.x).subspan(row * inputs, inputs));
      if (!batch.groups.empty()) group_scorer.add(batch.groups[row], actual, own, row_of(half_widths, row, targets));
      if (sample) sample->add(batch, row, actual, own);
    }
  }
  if (scorer.rows() == 0)
    throw InputError(fmt::format("{} has no row with a target to score", describe_files(source.paths)));
  NewScores result = {scorer.scores(), reader.notes(), "", ""};
  if (!std::isfinite(result.scores.overall.mse)) {
    throw InputError("the errors are too large to square; divide the target by a power of ten, and train again");
  }
  result.scores.interval_level = interval_level.value_or(NAN);
  result.scores.per_group = group_scorer.scores(reader.group_names());
  const std::vector<Drift> drift = meter.drift();
  std::vector<std::string> drifted;
  for (const Drift& each : drift) {
    if (each.drifted) drifted.push_back(each.feature);
  }
  if (!drifted.empty())
    result.notes.facts.push_back(fmt::format("Drifted from the training rows: {}.", listed(drifted)));

  report::Json json = report::scores_json(result.scores, names_of(model.schema.targets));
  json["rows"] = {{"scored", scorer.rows()}, {"dropped", reader.dropped_rows()}};
  json["drift"] = report::drift_json(drift);
  result.json = report::json_text(json);
  if (!folder) return result;

  report::StoredRun run;
  report::RunSummary& summary = run.summary;
  summary.network = model.describe();
  summary.members = std::ssize(model.members);
  summary.targets = names_of(model.schema.targets);
  summary.test = result.scores;
  summary.test_rows = scorer.rows();
  summary.dropped_rows = reader.dropped_rows();
  summary.has_groups = !result.scores.per_group.empty();
  summary.time = reader.keys();
  summary.options = {{"data", describe_files(source.paths)}};
  summary.notes = result.notes;
  sample->add_to(run, reader.group_names(), device.threads);
  run.analysis->drift = drift;
  folder->require_held();
  write_file(folder->path() / kEvaluationFile, result.json);
  result.page = write_report(folder->path(), run, device.threads);
  return result;
}

}  // namespace mlptrain
