// A command is a file NAME_command.cpp that defines `Command NAME_command()`, and one line in CMakeLists.txt.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "options/flag.hpp"

namespace mlptrain::cli {

struct Command {
  std::string name;
  std::string summary;                // One line of --help.
  std::vector<std::string> examples;  // Whole command lines.
  Flags flags = {};                   // --help and --config come without being listed.

  // Called with `flags` once they are set. It reports failure by throwing, and main picks the exit code.
  std::function<void(const Flags&)> run = {};
};

// A command whose settings are an Options:
//   return make_command<EvalOptions>({"eval", "Score a model", {"mlptrain eval ..."}}, eval_flags, run_eval);
// `run` takes the Options, and after them the Flags if it needs to know which were given.
template <class Options, class MakeFlags, class Run>
Command make_command(Command command, MakeFlags make_flags, Run run) {
  const auto options = std::make_shared<Options>();
  command.flags = make_flags(*options);
  command.run = [options, run]([[maybe_unused]] const Flags& flags) {
    if constexpr (requires { run(*options, flags); }) {
      run(*options, flags);
    } else {
      run(*options);
    }
  };
  return command;
}

}  // namespace mlptrain::cli
