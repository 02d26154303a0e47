#pragma once

#include "report/page.hpp"
#include "report/stored_run.hpp"

namespace mlptrain::report {

// `plots` are the scatter plots and the loss curves, which the caller has drawn for the files beside the page.
Page run_page(const StoredRun& run, Figures plots);

}  // namespace mlptrain::report
