// Scoring a trained model on new files.
#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "csv/model_reader.hpp"
#include "engines/device.hpp"
#include "model/model.hpp"
#include "model/scores.hpp"
#include "run/options.hpp"
#include "table/notes.hpp"

namespace mlptrain {

struct NewScores {
  Scores scores;
  DataNotes notes;
  std::string json;            // What --json prints. A score that is not defined is null.
  std::filesystem::path page;  // Empty without a report.
};

// Streams the files, and keeps a bounded sample of them for the report. That is written if destination.out is set, into
// a folder that is empty or holds an earlier evaluation. Throws InputError.
NewScores evaluate_files(const Model& model, const Source& source, const Device& device, const Destination& destination,
                         std::optional<double> interval_level);

}  // namespace mlptrain
