#include <fmt/core.h>

#include "cli/command.hpp"
#include "cli/run_console.hpp"

namespace mlptrain::cli {
namespace {

using TuneArguments = RunArguments<TuneRunOptions>;

Flags tune_command_flags(TuneArguments& arguments) {
  return arguments.with_output_flags(tune_flags(arguments.options), "runs/tune");
}

void tune(const TuneArguments& arguments, const Flags& flags) {
  RunConsole console(arguments.console);
  const std::optional<TunedRun> run = run_tune(arguments.options, flags, arguments.destination, console);
  if (!run) throw Interrupted("interrupted before any network was trained; nothing was written");
  print_result(arguments.console.json ? run->summary : run->choice + '\n' + run_summary(*run));
  if (run->stopped) throw Interrupted(fmt::format("interrupted; {} holds the best model so far", run->folder.string()));
}

}  // namespace

Command tune_command() {
  return make_command<TuneArguments>(
      {"tune",
       "Search for the best model that the time allows, and write its run folder",
       {"mlptrain tune --data amps.csv", "mlptrain tune --data log.csv --target current --time-limit 600",
        "mlptrain tune --data amps.csv --trials 30 --seed 1 --out runs/amps"}},
      tune_command_flags, tune);
}

}  // namespace mlptrain::cli
