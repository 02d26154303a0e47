// From trained members to a model and its scores. Nothing here touches a file.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "data/training_set.hpp"
#include "model/model.hpp"
#include "model/scores.hpp"
#include "train/trainer.hpp"

namespace mlptrain {

Shape network_shape(const TrainingSet& set, std::vector<int> hidden);

// For choose_engine: whether the columns are scaled, by this run or by the one that it starts from.
bool is_standardized(const Schema& schema);

// Appends to `history` the further epochs that all of a model's members have been through, as their mean losses. A
// member that has stopped goes on counting with its last epoch. A single target's losses come in its own units.
void extend_history(std::vector<EpochRecord>& history, std::span<const Track> members, const Schema& schema);

// Each throws DivergedError, naming the epoch and a remedy: for a status of kDiverged, or a value that is not finite.
void require_not_diverged(std::span<const Track> members, const Schema& schema);
void require_finite(const MemberState& state, const Track& member, const Schema& schema);

struct Evaluation {
  std::vector<double> predicted;  // [rows, targets], in the targets' own units.
  Scores scores;
};

// None for no rows.
std::optional<Evaluation> evaluate(const Model& model, const TrainingSet& set, ResidentData& data,
                                   std::span<const RowIndex> rows);

struct Outcome {
  Model model;
  std::vector<EpochRecord> history;       // As extend_history gives it.
  std::int64_t steps = 0;                 // Of the member that took most.
  std::vector<std::int64_t> best_epochs;  // Whose weights each member kept; empty without patience.
  bool stopped_early = false;             // Every member did.
  std::optional<Evaluation> val, test;
};

// The model of `count` members from `first` on, scored on the first one's validation rows. The test rows are left to
// the caller: outcome.test = evaluate(outcome.model, set, data, *set.test). Throws DivergedError.
Outcome make_outcome(Trainer& trainer, std::size_t first, std::size_t count, const TrainingSet& set,
                     ResidentData& data);

// Its two halves, between which the Trainer, with its memory and its threads, may be let go.
Outcome collect_outcome(Trainer& trainer, std::size_t first, std::size_t count, const Schema& schema);
void validate_outcome(Outcome& outcome, const Track& first_member, const TrainingSet& set, ResidentData& data);

}  // namespace mlptrain
