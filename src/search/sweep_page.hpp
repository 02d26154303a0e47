#pragma once

#include <cstddef>

#include "report/page.hpp"
#include "search/search_json.hpp"

namespace mlptrain {

// The first `most_rows` of the ranking, for people. Of the settings, it shows those that differ between trials.
report::Table leaderboard_table(const SweepState& sweep, std::size_t most_rows);

// The report that compares the trials. It reads the loss curves of the best few.
report::Page sweep_page(const SweepState& sweep);

}  // namespace mlptrain
