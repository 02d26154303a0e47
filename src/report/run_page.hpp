#pragma once

#include "report/page.hpp"
#include "report/run_record.hpp"

namespace mlptrain {

// `plots` are the scatter plots and the loss curves, which the caller has drawn for the files beside the page.
Page run_page(const RunRecord& run, Figures plots);

}  // namespace mlptrain
