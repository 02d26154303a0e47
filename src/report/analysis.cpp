#include "report/analysis.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/random.hpp"
#include "report/linear_fit.hpp"

namespace mlptrain::report {
namespace {

// Work is bounded by counts of multiplications, not by the clock, so that a report repeats exactly.
constexpr double kLinearBudget = 5e8, kImportanceBudget = 1e9, kImportanceLimit = 2e10;
constexpr int kMostLinearInputs = 1024, kLeastLinearRowsPerInput = 10;
constexpr double kMostLinearRows = 250'000, kLeastImportanceRows = 100, kMostImportanceRows = 2000;
constexpr double kMostSampleValues = 2000;

// At most `most` of the rows, in a random order that is the same every time.
std::vector<RowIndex> sample_of(const std::vector<RowIndex>& rows, double most) {
  const Permutation order(rows.size(), 0, RandomUse::kSampling, 0);
  std::vector<RowIndex> sample(std::min(rows.size(), static_cast<std::size_t>(most)));
  for (std::size_t i = 0; i < sample.size(); ++i) sample[i] = rows[order(i)];
  return sample;
}

// The chosen rows of a [rows, columns] table.
template <class T>
std::vector<T> gather(const std::vector<T>& table, std::ptrdiff_t columns, std::span<const RowIndex> rows) {
  std::vector<T> chosen;
  chosen.reserve(rows.size() * columns);
  for (const RowIndex row : rows)
    chosen.insert(chosen.end(), table.begin() + row * columns, table.begin() + (row + 1) * columns);
  return chosen;
}

Dataset inputs_of(const Dataset& data, std::span<const RowIndex> rows) {
  return {std::ssize(rows), data.inputs, data.outputs, gather(data.x, data.inputs, rows), {}};
}

std::vector<double> predict_all(const Model& model, const Dataset& data) {
  std::vector<RowIndex> rows(data.rows);
  std::iota(rows.begin(), rows.end(), 0);
  return predict(model, *make_resident(Device{}, data), rows);
}

std::vector<double> mean_predictions(const TrainingSet& set, std::size_t rows) {
  const std::size_t targets = set.data.outputs;
  std::vector<double> predicted(rows * targets);
  for (std::size_t t = 0; t < targets; ++t) {
    double sum = 0;
    for (const RowIndex row : *set.train) sum += set.actual[row * targets + t];
    for (std::size_t i = t; i < predicted.size(); i += targets) predicted[i] = sum / set.train->size();
  }
  return predicted;
}

void score_baselines(const TrainingSet& set, std::span<const RowIndex> rows, Analysis& analysis) {
  const int inputs = set.data.inputs, targets = set.data.outputs;
  const std::vector<double> actual = gather(set.actual, targets, rows);
  analysis.mean = score(actual, mean_predictions(set, rows.size()), targets);
  if (inputs > kMostLinearInputs) return;
  const double affordable = kLinearBudget / (inputs * (inputs / 2.0 + targets));
  std::vector<RowIndex> fit_rows =
      sample_of(*set.train, std::clamp<double>(affordable, kLeastLinearRowsPerInput * inputs, kMostLinearRows));
  std::ranges::sort(fit_rows);
  analysis.linear = score(actual, linear_predictions(set, fit_rows, rows), targets);
  analysis.linear_fit_rows = std::ssize(fit_rows);
}

// NaN where no target varies.
double mean_r2(const Scores& scores) {
  double sum = 0, count = 0;
  for (const Score& target : scores.per_target) {
    if (!std::isfinite(target.r2)) continue;
    sum += target.r2;
    ++count;
  }
  return sum / count;
}

void rank_features(const Model& model, const TrainingSet& set, const std::vector<RowIndex>& scored,
                   Analysis& analysis) {
  const double row_cost =
      static_cast<double>(model.shape.parameter_count()) * model.members.size() * (model.schema.features.size() + 1);
  const std::vector<RowIndex> rows =
      sample_of(scored, std::clamp(kImportanceBudget / row_cost, kLeastImportanceRows, kMostImportanceRows));
  if (row_cost * rows.size() > kImportanceLimit) return;
  const std::vector<double> actual = gather(set.actual, set.data.outputs, rows);
  const Dataset intact = inputs_of(set.data, rows);
  const auto r2_on = [&](const Dataset& data) {
    return mean_r2(score(actual, predict_all(model, data), data.outputs));
  };
  const double intact_r2 = r2_on(intact);
  if (std::isnan(intact_r2)) return;

  std::size_t first_input = 0;
  for (const Column& feature : model.schema.features) {
    // The rows are in random order, so giving each its neighbour's value shuffles them, and leaves none its own.
    // A category's inputs move together.
    Dataset shuffled = intact;
    for (std::size_t row = 0; row < rows.size(); ++row) {
      std::copy_n(&intact.x[(row + 1) % rows.size() * intact.inputs + first_input], feature.scaling.size(),
                  &shuffled.x[row * intact.inputs + first_input]);
    }
    if (const double drop = intact_r2 - r2_on(shuffled); !std::isnan(drop))
      analysis.importance.push_back({feature.name, drop});
    first_input += feature.scaling.size();
  }
  std::ranges::sort(analysis.importance, {},
                    [](const Importance& entry) { return std::pair(-entry.r2_drop, entry.feature); });
  analysis.importance_rows = std::ssize(rows);
}

}  // namespace

Analysis analyse(const Model& model, const TrainingSet& set) {
  Analysis analysis;
  std::vector<RowIndex> stand_ins;
  if (set.test->empty()) {
    analysis.scored_on = set.val->empty() ? "training" : "validation";
    stand_ins =
        sample_of(set.val->empty() ? *set.train : *set.val, std::max(100.0, kMostSampleValues / set.data.outputs));
    analysis.sample = {gather(set.actual, set.data.outputs, stand_ins),
                       predict_all(model, inputs_of(set.data, stand_ins))};
  }
  const std::vector<RowIndex>& rows = set.test->empty() ? stand_ins : *set.test;
  analysis.scored_rows = std::ssize(rows);
  score_baselines(set, rows, analysis);
  rank_features(model, set, rows, analysis);
  return analysis;
}

}  // namespace mlptrain::report
