// Scoring a trained model on new files.
#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "report/evaluator.hpp"
#include "run/options.hpp"

namespace mlptrain {

struct FileScores : NewScores {
  std::string json;                 // What --json prints. A score that is not defined is null.
  std::filesystem::path page = {};  // Empty without a report.
};

// The report is written if destination.out is set, into a folder that is empty or holds an earlier evaluation. Throws
// InputError.
FileScores evaluate_files(const Model& model, const ModelUseOptions& options, const Device& device,
                          const Destination& destination, std::optional<double> interval);

}  // namespace mlptrain
