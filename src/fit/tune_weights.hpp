// Choosing and weighting an ensemble's members by their errors on the same rows.
#pragma once

#include <span>
#include <vector>

namespace mlptrain {

struct Mixture {
  std::vector<int> weights;  // For each candidate; most are 0.
  double error;              // Of their weighted mean: the mean squared error, but linear for gross errors.
};

// The greedy selection of Caruana et al. (2004), with replacement, of at most `most_members` different candidates.
Mixture choose_mixture(std::span<const std::span<const float>> errors, int most_members);

// Shares out `total` in proportion to the weights, none of which is 0, with at least 1 for each.
std::vector<int> apportion(int total, std::span<const int> weights);

}  // namespace mlptrain
