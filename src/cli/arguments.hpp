#pragma once

#include <string>
#include <vector>

#include "cli/command.hpp"

namespace mlptrain::cli {

enum class Request { kRun, kShowHelp, kShowVersion };

// Sets the command's flags from the arguments, and then from the file that --config names. Throws InputError.
Request parse_arguments(Command& command, std::vector<std::string> arguments);

}  // namespace mlptrain::cli
