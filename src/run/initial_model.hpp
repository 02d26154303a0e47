// Starting a run from another's model, with --init.
#pragma once

#include <filesystem>
#include <optional>

#include "model/model.hpp"
#include "run/options.hpp"

namespace mlptrain {

// Loads options.init, and takes from it its networks' layers, activations, bins and number, unless `flags` has them
// given. Throws InputError for a flag that contradicts it.
Model adopt_initial_model(TrainOptions& options, const Flags& flags);

// The defaults of `train` would undo a search. So where tune chose the recipe of options.init, this takes the parts of
// it that are not among the given `flags`, and returns that run's folder.
std::optional<std::filesystem::path> adopt_tuned_recipe(TrainOptions& options, const Flags& flags);

}  // namespace mlptrain
