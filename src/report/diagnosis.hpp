// What a run's scores and loss curve say about how to do better.
#pragma once

#include <string>

#include "report/stored_run.hpp"

namespace mlptrain::report {

// One or two sentences, or nothing where the run did well enough or the evidence does not show a cause.
std::string diagnose(const StoredRun& run);

}  // namespace mlptrain::report
