// A learning curve: the same recipe on more and more of the training rows, scored on one test set.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "fit/fit.hpp"

namespace mlptrain {

struct CurvePoint {
  double fraction;
  std::int64_t rows, epochs;
  Score test;
};

enum class MoreData { kWouldHelp, kUnclear, kWouldNotHelp };

// The test error with all the rows, against the lower of those with a quarter and with half.
struct Verdict {
  MoreData more_data = MoreData::kUnclear;
  double fall = 0;    // As a share of the latter.
  double margin = 0;  // Two standard errors of that, from the sampling of the test rows.
};

// For each of the four points, every test row's squared error.
Verdict judge_more_data(const std::vector<std::vector<double>>& errors);

struct Curve {
  std::vector<CurvePoint> points;
  Verdict verdict;
};

// None if the observer stopped it; its `finished` is not used. Throws InputError before the observer's first call, and
// DivergedError.
std::optional<Curve> learning_curve(TrainingData& data, const ModelSpec& spec, const SplitOptions& split,
                                    FitObserver observer);

}  // namespace mlptrain
