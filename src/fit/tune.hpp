// The best model that the time allows: unlike networks, chosen and weighted by their errors on held-out rows.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "fit/tune/pool.hpp"

namespace mlptrain {

struct TuneObserver {
  std::function<void(const EngineChoice&)> starting = [](const EngineChoice&) {};
  std::function<void(const std::string& stage, double share_done)> progress = [](const std::string&, double) {};
  std::function<void(int round, const CandidatePool&)> round_finished = [](int, const CandidatePool&) {};
  // After each round, `best` can make the best model so far, which has no intervals.
  std::function<void(const std::function<Model()>& best)> has_model = [](const std::function<Model()>&) {};
  std::function<void(const std::string&)> notice = [](const std::string&) {};
  std::function<void(const std::string&)> warning = [](const std::string&) {};
  std::function<bool()> should_stop = [] { return false; };

  // The part of the time limit that the caller needs afterwards, for a model of so many weights.
  std::function<double(double weights)> seconds_to_reserve = [](double) { return 0.0; };
};

struct TuneResult {
  FitResult fit;
  ModelSpec spec;  // This trains the same model without the search.
  std::vector<Attempt> attempts;
  Score val = {};  // The mixture's score, with each row predicted by the networks that held it out.
  std::int64_t validation_rows = 0;

  // These make a checkpoint. They are empty where there was no time for some network to see all its rows.
  std::vector<MemberRecord> members;
  std::vector<MemberState> states;
};

// Unless `data` has validation rows, the search holds out its own, about `val_fraction` of them, and the model learns
// from those too. Where it could learn from only some rows, data.set.train becomes those, and its notes get a warning.
// If the observer stops it, the result is the best so far, or none. Throws DivergedError if every candidate failed.
std::optional<TuneResult> tune(TrainingData& data, const TuneSpec& spec, double val_fraction,
                               const TuneObserver& observer = {});

}  // namespace mlptrain
