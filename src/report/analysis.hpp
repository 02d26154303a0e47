// The parts of a report that need the data. They are worked out once, at the end of a run, on a bounded sample.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "features/training_set.hpp"
#include "model/drift.hpp"
#include "model/model.hpp"
#include "model/scores.hpp"

namespace mlptrain::report {

// Both are [rows, targets].
struct Outcomes {
  std::vector<double> actual, predicted;
  // For each row, where known.
  std::vector<double> numbers = {};
  TextCells groups = {}, times = {};
};

struct Importance {
  std::string feature;
  double r2_drop;  // When the feature's values are shuffled among the rows; the mean over targets that vary.
};

// The mean prediction for some rows, with one feature held at each of these values in all of them.
struct Response {
  std::string feature;
  std::vector<double> values;
  std::vector<double> predicted;  // [values, targets]
};

struct Analysis {
  // "test"; or, where a run has no such rows, "validation" or "training", of which `sample` then holds some.
  std::string scored_on = "test";
  std::int64_t scored_rows = 0;
  Outcomes sample;

  Scores mean;                   // Of always predicting the training rows' mean.
  std::optional<Scores> linear;  // Of least squares. None where the inputs are too many.
  std::int64_t linear_fit_rows = 0;

  std::vector<Importance> importance;  // Most important first. Empty where it cannot be had, or not cheaply.
  std::int64_t importance_rows = 0;
  std::vector<Response> responses;  // Of the most important numeric features.
  std::vector<Drift> drift;         // Empty where the training rows were scored.
};

// The part that needs no model, and so can be worked out during training.
Analysis score_baselines(const TrainingSet& set);

// Adds the importance and the responses, from these of the rows. `actual` is [data.rows, targets].
void explain(const Model& model, const Dataset& data, const std::vector<double>& actual,
             const std::vector<RowIndex>& rows, int threads, Analysis& analysis);

// Adds those and the sample. The number of threads does not change the result.
Analysis analyse(const Model& model, const TrainingSet& set, Analysis baselines, int threads = 1);

}  // namespace mlptrain::report
