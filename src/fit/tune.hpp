// The best model that the time allows: successive halving, then an ensemble of the winner.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "fit/tune_rounds.hpp"

namespace mlptrain {

struct TuneObserver {
  std::function<void(const EngineChoice&)> starting = [](const EngineChoice&) {};  // No InputError follows this.
  std::function<void(const std::string& stage, double share_done)> progress = [](const std::string&, double) {};
  std::function<void(std::span<const Attempt> best_first)> round_finished = [](std::span<const Attempt>) {};
  std::function<void(const std::string&)> notice = [](const std::string&) {};
  std::function<void(const std::string&)> warning = [](const std::string&) {};
  std::function<bool()> should_stop = [] { return false; };

  // The part of the time limit that the caller needs afterwards, for a model of this size.
  std::function<double(const Shape&, int members)> seconds_to_reserve = [](const Shape&, int) { return 0.0; };
};

struct TuneResult {
  FitResult fit;
  ModelSpec spec;  // Trains the same model without the search.
  std::vector<Attempt> attempts;
  Attempt winner;
  std::int64_t validation_rows = 0;

  // For a checkpoint. Empty where time ran out before the model could learn from all training rows.
  std::vector<MemberRecord> members;
  std::vector<MemberState> states;
};

// Unless `data` has validation rows, the search holds out its own as `validation` says, and the final model learns from
// those too. Where it could learn from only some rows, data.set.train becomes those, and its notes get a warning.
// If the observer stops it, the result is the best so far, or none. Throws DivergedError if every candidate failed.
std::optional<TuneResult> tune(TrainingData& data, const TuneSpec& spec, const SplitOptions& validation,
                               const TuneObserver& observer = {});

}  // namespace mlptrain
