// A learning curve: the same recipe on more and more of the training rows, scored on one test set.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "model/scores.hpp"
#include "search/observer.hpp"
#include "train/options.hpp"

namespace mlptrain {

struct CurveRequest {
  TrainOptions options;
  std::string out;  // Empty: a new folder under runs/.
  bool force = false;
};

// The flags of `train`, without --init.
Flags curve_flags(TrainOptions& options);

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

  [[nodiscard]] std::string sentence() const;
};

// For each of the four points, every test row's squared error.
Verdict judge_more_data(const std::vector<std::vector<double>>& errors);

struct Curve {
  std::filesystem::path folder;
  std::vector<CurvePoint> points;
  Verdict verdict;
  std::string summary;  // The content of curve.json.
};

// None where the observer stopped it; nothing is then written. Throws DivergedError.
std::optional<Curve> run_curve(const CurveRequest& request, SearchObserver& observer);

}  // namespace mlptrain
