// The recipes that `tune` begins with, the rows that judge them, and what they cost.
#pragma once

#include <cstdint>
#include <vector>

#include "fit/training_data.hpp"

namespace mlptrain {

struct Candidate {
  Architecture architecture;
  Hyperparameters settings;  // But for the epochs and the seed.
  double epochs = 1;         // Below 1: an epoch of a sample of the rows.
  int number = 0;            // From 1, in the order in which they are tried.
};

// To train on one row once. Work is counted in multiply-adds of a forward pass, with a step's other costs converted.
double row_work(const Shape& shape, std::int64_t batch_size);

// Unlike recipes, each of which added to the others on validation rows; the most useful first. They are cut down to
// what `spec` allows. Throws InputError where its max_weights leaves none.
std::vector<Candidate> portfolio(TrainingDevice& device, const TuneSpec& spec);

// How many networks the model is to have, all trained on every row. None: it is made of the candidates' own.
std::optional<int> refitted_networks(const TrainingSet& set, const TuneSpec& spec);

// Whether a useful network of so many inputs is within spec.max_weights.
bool has_room_for(int inputs, const TrainingSet& set, const TuneSpec& spec);

// One for each network of a candidate. Throws InputError where the rows or groups are too few to hold any out.
std::vector<Holdout> plan_holdouts(const TrainingSet& set, double val_fraction);

// Planning needs only the number of a sample's rows, and drawing them all would take seconds on a large table.
enum class Purpose { kTraining, kPlanning };

Member member_for(const Candidate& candidate, const RowList& rows, std::uint64_t seed,
                  Purpose purpose = Purpose::kTraining);

}  // namespace mlptrain
