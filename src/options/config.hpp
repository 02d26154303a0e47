// Flags to and from text: TOML files, whose keys are the flags' names, and shell commands.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "options/flag.hpp"

namespace mlptrain {

// Assigns the file's settings to the flags that are not yet given, and whose rivals are not. Throws InputError, naming
// the file and line.
void read_config(const std::filesystem::path& file, Flags& flags);

// The flag's items as a run records them: paths are made absolute.
std::vector<std::string> recorded_items(const Flag& flag);

// Every recorded flag that has a value.
std::string config_text(const Flags& flags);

// `start`, then the recorded flags whose values differ from those in `defaults`, quoted for a POSIX shell.
std::string shell_command(std::string_view start, const Flags& flags, const Flags& defaults);

std::string shell_quoted(std::string_view word);

}  // namespace mlptrain
