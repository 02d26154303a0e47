#include "cli/command.hpp"
#include "cli/run_console.hpp"
#include "train/run.hpp"

namespace mlptrain::cli {
namespace {

struct TrainArguments {
  NewRun run;
  ConsoleOptions console;
};

Flags make_flags(TrainArguments& arguments) {
  NewRun& run = arguments.run;
  Flags flags = train_flags(run.options);
  add_folder_flags(flags, run.out, run.force, "runs/e_EPOCHS-bs_BS-lr_RATE");
  add_console_flags(flags, arguments.console);
  return flags;
}

void train(TrainArguments& arguments, const Flags& flags) {
  NewRun& run = arguments.run;
  apply_dependent_defaults(run.options, flags);
  if (!run.options.init.empty()) run.initial = adopt_initial_model(run.options, flags);
  RunConsole console(arguments.console);
  console.conclude(start_run(run, console));
}

}  // namespace

Command train_command() {
  return make_command<TrainArguments>(
      {"train",
       "Train a model, score it on held-out rows, and write a run folder",
       {"mlptrain --data amps.csv --epochs 10000 --bs 4000",
        "mlptrain --data log.csv.gz --target current --ignore serial --split tail --out runs/motor",
        "mlptrain --data amps.csv --epochs 300 --bs 256 --lr 0.01 --schedule cosine --ensemble 4",
        "mlptrain --config runs/motor/config.toml --seed 1"}},
      make_flags, train);
}

}  // namespace mlptrain::cli
