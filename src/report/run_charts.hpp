#pragma once

#include <cstddef>
#include <vector>

#include "report/chart.hpp"
#include "report/stored_run.hpp"

namespace mlptrain::report {

inline constexpr std::size_t kMostPlottedTargets = 4;

// Predicted against actual: a chart for each of the first targets, or none where the run has no outcomes.
std::vector<Chart> scatter_charts(const StoredRun& run);

// Two charts for each of the same targets: residuals against predictions, and a histogram of the residuals.
std::vector<Chart> residual_charts(const StoredRun& run);

std::vector<Chart> response_charts(const StoredRun& run);  // Plots the first target only.

Chart loss_chart(const StoredRun& run);

}  // namespace mlptrain::report
