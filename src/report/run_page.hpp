#pragma once

#include "report/page.hpp"
#include "report/stored_run.hpp"

namespace mlptrain::report {

struct RunFigures {
  Figures plots;  // The scatter plots, and the loss curves.
  Figures residuals, timelines, responses;
};

Page run_page(const StoredRun& run, RunFigures figures);

}  // namespace mlptrain::report
