// Every combination of some lists of settings, trained on one split and ranked.
#pragma once

#include <string>

#include "search/observer.hpp"
#include "search/search_json.hpp"

namespace mlptrain {

struct SweepRequest {
  SweepOptions options;  // Settled.
  std::string out;       // Empty: a folder under runs/ that is named after the data and the settings.
  bool force = false;
};

struct SweepResult {
  SweepState state;
  bool stopped = false;  // By the observer, before this process's share was done.
};

// Trains what is left of this process's share, then merges all that the folder holds. A sweep that is refused leaves
// nothing behind. Throws DivergedError only if every trial diverged.
SweepResult run_sweep(const SweepRequest& request, SearchObserver& observer);

}  // namespace mlptrain
