#include "cli/command.hpp"
#include "cli/run_console.hpp"

namespace mlptrain::cli {
namespace {

using TrainArguments = RunArguments<TrainOptions>;

Flags train_command_flags(TrainArguments& arguments) {
  return arguments.with_output_flags(train_flags(arguments.options), "runs/e_EPOCHS-bs_BS-lr_RATE");
}

void train(const TrainArguments& arguments, const Flags& flags) {
  RunConsole console(arguments.console);
  console.conclude(start_run(arguments.options, flags, arguments.destination, console));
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
      train_command_flags, train);
}

}  // namespace mlptrain::cli
