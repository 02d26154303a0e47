// The ensemble that `tune` ends with. It grows wave by wave, and is a whole model after each.
#pragma once

#include <cstddef>
#include <functional>
#include <vector>

#include "search/workbench.hpp"
#include "train/outcome.hpp"

namespace mlptrain {

// As `train --ensemble` would give it: network k has the first one's seed plus k.
class GrowingEnsemble {
 public:
  GrowingEnsemble(Workbench& bench, Hidden hidden, Member first);

  // Trains `count` more side by side. Adds none, and returns false, if `after_chunk` asks for a pause. Throws
  // DivergedError, which also adds none.
  bool add_wave(int count, const std::function<Next()>& after_chunk);

  [[nodiscard]] int size() const { return static_cast<int>(saved_.size()); }

  // These need a size above 0. An epoch's time is the sum over the waves.
  [[nodiscard]] Outcome outcome() const;
  [[nodiscard]] const std::vector<Track>& tracks() const { return tracks_; }
  std::vector<MemberState> take_states() { return std::move(saved_); }

 private:
  Workbench& bench_;
  Hidden hidden_;
  Member first_;
  std::vector<Track> tracks_;
  std::vector<MemberState> saved_;
  std::vector<double> epoch_ends_;
};

}  // namespace mlptrain
