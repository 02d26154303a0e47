// How `tune` shares out its time. Nothing here reads a clock.
#pragma once

#include <array>
#include <cstdint>

#include "core/shape.hpp"
#include "data/training_set.hpp"

namespace mlptrain {

inline constexpr int kRounds = 3;
inline constexpr int kGrowth = 3;  // Each round trains this many times as long as the one before.

// What the device was measured to do.
struct Pace {
  int lanes = 1;
  double seconds_per_work = 0;    // For a member, while all lanes are busy.
  double seconds_per_member = 0;  // To set one up, fetch its weights and score it.

  [[nodiscard]] double seconds(int members, double work_each) const;
};

// A round of successive halving.
struct Round {
  int candidates;
  double work;  // For each of a candidate's networks.
};

using Rounds = std::array<Round, kRounds>;

// What the plans need to know of a table.
struct SearchSize {
  int networks;     // That judge one candidate.
  double row_work;  // Of the default recipe.
  double epoch_rows;
  double most_epochs;
};

// The same on any machine.
Rounds rounds_for_trials(int trials, const SearchSize& size);

// Takes about two fifths of `seconds`, and less where the table is too small to use that.
Rounds rounds_for_time(double seconds, const Pace& pace, const SearchSize& size);

// The work for each network of the ensemble: `wanted`, or less, so that a whole number of waves fills `seconds`.
// There are at least `least_members`, and at least two waves' worth of time, so that a slower machine still ends one.
double work_for_waves(double wanted, double seconds, int least_members, const Pace& pace);

// A generous guess at scoring an ensemble on the test rows and writing its folder, plots and report.
double finishing_seconds(const TrainingSet& set, const Shape& shape, int members, const Pace& pace);

}  // namespace mlptrain
