#pragma once

#include <string>
#include <vector>

#include "cli/command.hpp"

namespace mlptrain::cli {

// `command` must still hold its defaults.
std::string command_help(const Command& command);

// The list of commands, then the flags of `usual`, the one whose name may be left out.
std::string program_help(const std::vector<Command>& commands, const Command& usual);

std::string version_text();

}  // namespace mlptrain::cli
