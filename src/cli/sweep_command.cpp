#include <fmt/core.h>

#include "cli/command.hpp"
#include "cli/run_console.hpp"
#include "run/sweep.hpp"

namespace mlptrain::cli {
namespace {

constexpr std::size_t kShownTrials = 12;

using SweepArguments = RunArguments<SweepOptions>;

Flags sweep_command_flags(SweepArguments& arguments) {
  Flags flags = sweep_flags(arguments.options);
  add_flags(
      flags, "Output",
      {flag("out", "DIR", "The folder to write; the same sweep goes on in it", arguments.destination.out, path_value())
           .default_is("runs/sweep-ID, where ID stands for the data and the settings")
           .unrecorded(),
       switch_flag("force", "Write into a folder that holds something else, replacing another sweep's files",
                   arguments.destination.force)
           .unrecorded()});
  add_console_flags(flags, arguments.console);
  return flags;
}

std::string sweep_summary(const SweepState& sweep) {
  std::string text = table_text(leaderboard_table(sweep, kShownTrials));
  text += fmt::format("{:12}{} of {} finished", "trials", sweep.count(TrialStatus::kFinished), sweep.ranking.size());
  for (const TrialStatus status : {TrialStatus::kDiverged, TrialStatus::kPending}) {
    if (sweep.count(status) > 0) text += fmt::format(", {} {}", sweep.count(status), name_of(status));
  }
  text += '\n';
  if (const RankedTrial* best = sweep.best()) {
    text += fmt::format("{:12}{}, copied to {}\n", sweep.count(TrialStatus::kPending) > 0 ? "best so far" : "best",
                        best->trial.run, (sweep.folder / kBestFolder).string());
  }
  if (sweep.test) text += score_line("its test", sweep.test->overall);
  return text + fmt::format("{:12}{}\n", "saved in", sweep.folder.string());
}

void sweep(SweepArguments& arguments) {
  resolve_sweep_options(arguments.options);
  RunConsole console(arguments.console);
  const auto [state, stopped] = run_sweep(arguments.options, arguments.destination, console);
  if (stopped) {
    throw Interrupted(
        fmt::format("interrupted with {} of the {} trials in {} left; the same command goes on from there",
                    state.count(TrialStatus::kPending), state.ranking.size(), state.folder.string()));
  }
  print_result(arguments.console.json ? sweep_summary_text(state) : sweep_summary(state));
}

}  // namespace

Command sweep_command() {
  return make_command<SweepArguments>(
      {"sweep",
       "Train every combination of some settings, and rank them on validation rows",
       {"mlptrain sweep --data amps.csv --lr 1e-3,3e-4 --bs 1000,4000 --epochs 500,1000 --dropout 0,0.2",
        "mlptrain sweep --data amps.csv --epochs 200 --bs 256 --hidden 64,64 --hidden 128,128 --folds 5",
        "mpirun -n 4 mlptrain sweep --config grid.toml --out runs/grid"}},
      sweep_command_flags, sweep);
}

}  // namespace mlptrain::cli
