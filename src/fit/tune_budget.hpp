// How `tune` shares out its time. Nothing here reads a clock.
#pragma once

#include <array>

namespace mlptrain {

inline constexpr int kRounds = 3;
inline constexpr int kGrowth = 3;  // Each round trains this many times as long as the one before.

// What the device was measured to do.
struct Throughput {
  int concurrent = 1;             // Members that train at the same time. So many, from start to end, are a wave.
  double seconds_per_work = 0;    // For a member, in a full wave.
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
  int networks;     // Trained for each candidate.
  double row_work;  // Of the default recipe.
  double epoch_rows;
  double max_epochs;
};

// The same on any machine.
Rounds rounds_for_trials(int trials, const SearchSize& size);

// Takes about two fifths of `seconds`, and less where the table is too small to use that.
Rounds rounds_for_time(double seconds, const Throughput& throughput, const SearchSize& size);

// The work for each network of the ensemble: `wanted`, or less, so that a whole number of waves fills `seconds`.
// It plans for at least `least_members` and two waves, so that one wave still ends if the machine slows down.
double work_for_waves(double wanted, double seconds, int least_members, const Throughput& throughput);

}  // namespace mlptrain
