#pragma once

#include <filesystem>
#include <string>

#include "train/run_folder.hpp"

namespace mlptrain {

// The content of summary.json. It is ASCII, and so safe to print.
std::string summary_text(const std::filesystem::path& folder, const RunFacts& run);

}  // namespace mlptrain
