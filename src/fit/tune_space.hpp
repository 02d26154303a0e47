// The recipes that `tune` tries, and what they cost.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "fit/training_data.hpp"

namespace mlptrain {

inline constexpr int kDefaultRecipe = 1;  // Its number among the candidates.

// A recipe without its length.
struct Candidate {
  int number;  // From 1.
  Hidden hidden;
  Hyperparameters settings;
  double row_work;  // To train on one row once.
};

// Work is counted in multiply-adds of a forward pass, with a step's other costs converted to those.
double row_work(const Shape& shape, std::int64_t batch_size);

// The first is the default. For the same work, depth tends to buy more than width.
std::vector<Hidden> default_shapes();

// The first is a recipe that does well on most tables, and the second is that without dropout. The rest cover the
// space evenly, however few they are, and depend only on the seed, the shapes and the numbers of rows and columns.
std::vector<Candidate> make_candidates(int count, std::span<const Hidden> shapes, const TrainingSet& set,
                                       std::uint64_t seed);

// The most whole epochs that `work` buys, up to `most_epochs`; or one epoch of some of the rows.
Member member_for(const Candidate& candidate, const RowList& rows, double work, std::int64_t max_epochs);

double work_of(const Candidate& candidate, const Member& member);

}  // namespace mlptrain
