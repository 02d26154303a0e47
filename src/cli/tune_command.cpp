#include <fmt/core.h>

#include "cli/command.hpp"
#include "cli/console.hpp"
#include "cli/search_console.hpp"
#include "search/tune.hpp"

namespace mlptrain::cli {
namespace {

struct TuneArguments {
  TuneRequest request;
  ConsoleOptions console;
};

Flags make_flags(TuneArguments& arguments) {
  Flags flags = tune_flags(arguments.request.options);
  add_folder_flags(flags, arguments.request.out, arguments.request.force, "runs/tune");
  add_console_flags(flags, arguments.console);
  return flags;
}

void tune(TuneArguments& arguments, const Flags& flags) {
  settle_tune_options(arguments.request.options, flags);
  SearchConsole console(arguments.console);
  const TuneResult result = run_tune(arguments.request, console);
  if (!result.run) throw Interrupted("interrupted before any network was trained; nothing was written");
  print_result(arguments.console.json ? result.run->summary
                                      : result.choice + '\n' + run_summary(*result.run, result.folder));
  if (result.stopped)
    throw Interrupted(fmt::format("interrupted; {} holds the best model so far", result.folder.string()));
}

}  // namespace

Command tune_command() {
  return make_command<TuneArguments>(
      {"tune",
       "Search for the best model that the time allows, and write its run folder",
       {"mlptrain tune --data amps.csv", "mlptrain tune --data log.csv --target current --time-limit 600",
        "mlptrain tune --data amps.csv --trials 30 --seed 1 --out runs/amps"}},
      make_flags, tune);
}

}  // namespace mlptrain::cli
