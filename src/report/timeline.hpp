#pragma once

#include <vector>

#include "report/chart.hpp"
#include "report/stored_run.hpp"

namespace mlptrain::report {

// Actual and predicted against time, or else row: for each of the first targets or, with groups, for the first target
// in each of the worst groups. None without test rows.
std::vector<Chart> timeline_charts(const StoredRun& run);

}  // namespace mlptrain::report
