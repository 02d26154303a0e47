#pragma once

#include <vector>

#include "report/chart.hpp"
#include "report/stored_run.hpp"

namespace mlptrain::report {

// Charts actual and predicted values against time, or else row number. There is a chart for each of the first targets
// or, with groups, for the first target in each of the worst groups. A run without test rows has none.
std::vector<Chart> timeline_charts(const StoredRun& run);

}  // namespace mlptrain::report
