// Starting a run from another's model, with --init.
#pragma once

#include <filesystem>
#include <optional>

#include "model/model.hpp"
#include "run/checkpoint.hpp"
#include "run/options.hpp"

namespace mlptrain {

// Loads options.init, and takes from it its networks' layers, activations, bins and number, unless `flags` has them
// given. Throws InputError for a flag that contradicts it.
Model adopt_initial_model(TrainOptions& options, const Flags& flags);

// The defaults of `train` would undo a search. So where tune chose the recipe of options.init, this takes the parts of
// it that are not among the given `flags`, and returns that run's folder.
std::optional<std::filesystem::path> adopt_tuned_recipe(TrainOptions& options, const Flags& flags);

// The model that the run in `folder` started from, if any.
std::optional<Model> stored_initial_model(const std::filesystem::path& folder, const TrainOptions& options);

// Where the model of options.init has no record of the rows that it trained on, this makes one from its run folder.
// Throws InputError if that fails, and the run would hold out rows that it may have trained on.
void recall_trained_rows(Model& model, const TrainOptions& options);

// A run that has a checkpoint keeps to the plan in it.
TrainingSet load_for_run(const TrainOptions& options, const std::optional<Model>& initial, const Checkpoint* checkpoint,
                         int threads);

}  // namespace mlptrain
