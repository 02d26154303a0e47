// Claiming and clearing a run folder, and its config.toml.
#pragma once

#include <filesystem>
#include <string>

#include "model/model.hpp"
#include "run/folder_claim.hpp"
#include "run/metrics_file.hpp"
#include "run/options.hpp"

namespace mlptrain {

inline constexpr const char* kConfigFile = "config.toml";
inline constexpr const char* kInitialModelFile = "initial_model.safetensors";  // A copy of --init, for resume.
inline constexpr const char* kSummaryFile = "summary.json";
inline constexpr const char* kPreviousSummaryFile = "summary.previous.json";  // While a finished run is extended.
inline constexpr const char* kPredictionsFile = "test_predictions.csv";
inline constexpr const char* kTrialFile = "trial.json";   // In a sweep's runs.
inline constexpr const char* kTuningFile = "tuning.csv";  // In a run that tune wrote.

std::string pt_file_name(const FitOptions& settings);

// Whether it has a config.toml that write_config wrote.
bool is_run_folder(const std::filesystem::path& folder);

// Whether a new run would destroy nothing: it is empty, or holds only the settings of a run that never began.
bool is_vacant(const FolderClaim& folder);

// Claims `out`, which must be vacant unless `force` is set; or, if `out` is empty, the first vacant one of
// runs/NAME, runs/NAME-2, ... Throws InputError.
FolderClaim claim_new_folder(const Destination& destination, const std::string& name);

// The file that an input is read from. Standard input, too, may be a file that an output would replace.
inline std::filesystem::path file_of(const std::string& input) { return input == "-" ? "/dev/stdin" : input; }

// Throws InputError where a run in `folder` would write over one of the files that it reads.
void protect_inputs(const std::filesystem::path& folder, const TrainingFiles& files);

// Removes what an earlier run wrote, and nothing else. Its config.toml, copy of --init and TensorBoard log stay.
void remove_results(const std::filesystem::path& folder);

// summary.json says that a run is finished. So when one is given other --epochs, that file is renamed, and the earlier
// results stay until the new ones replace them. The second then removes the renamed file and the earlier .pt.
void begin_extension(const std::filesystem::path& folder, const FitOptions& settings);
void end_extension(const std::filesystem::path& folder, const FitOptions& settings);

void write_config(const std::filesystem::path& folder, TrainOptions options);
TrainOptions read_run_config(const std::filesystem::path& folder);  // Throws InputError.

// For a CSV file: digits that read back exactly, or nothing for a score that is not defined.
std::string score_cell(double value);

}  // namespace mlptrain
