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
  double fall = 0;    // How much lower the error is with all the rows, as a share.
  double margin = 0;  // Two standard errors of the fall, from the sampling of the test rows.
};

// Takes every test row's squared error for each of the four points.
Verdict judge_more_data(const std::vector<std::vector<double>>& errors);

struct Curve {
  std::vector<CurvePoint> points;
  Verdict verdict;
};

// Returns none if the observer stopped the training; its `finished` is not used. Throws InputError before the
// observer's first call, and DivergedError.
std::optional<Curve> learning_curve(TrainingData& data, const ModelSpec& spec, const SplitOptions& split,
                                    FitObserver observer);

}  // namespace mlptrain
