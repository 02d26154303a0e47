#pragma once

#include "report/page.hpp"
#include "report/stored_run.hpp"

namespace mlptrain::report {

// The caller has drawn `plots`, the scatter plots and the loss curves, and `residuals`, the residual charts.
Page run_page(const StoredRun& run, Figures plots, Figures residuals);

}  // namespace mlptrain::report
