#include <fmt/core.h>
#include <unistd.h>

#include <filesystem>

#include "cli/command.hpp"
#include "cli/run_console.hpp"
#include "mlptrain/error.hpp"
#include "options/shared_flags.hpp"

namespace mlptrain::cli {
namespace {

struct ResumeArguments {
  std::string folder;
  TrainOptions changes;  // Only the fields whose flags are given count.
  ConsoleOptions console;
};

Flags resume_command_flags(ResumeArguments& arguments) {
  TrainOptions& changes = arguments.changes;
  Flags flags;
  add_flags(flags, "The run",
            {flag("epochs", "N", "The new total of epochs", changes.settings.epochs,
                  whole_number<std::int64_t>(1, kMaxEpochs)),
             paths_flag("data", "Where the same data is now; - is standard input", changes.data.paths),
             paths_flag("test-data", "Where the same test data is now", changes.data.test_paths),
             paths_flag("val-data", "Where the same validation data is now", changes.data.val_paths),
             checkpoint_flag(changes.checkpoint_seconds)});
  add_compute_flags(flags, changes.compute);
  for (Flag& each : flags) each.default_text = "as before";
  add_flags(flags, "The run", {flag("run", "RUN", "The run's folder", arguments.folder, path_value()).positional()});
  add_console_flags(flags, arguments.console);
  return flags;
}

// An engine or a precision that the run once asked for gives way to what is asked for now.
void drop_overruled(ComputeOptions& options, const Flags& flags) {
  const bool on_cpu = options.engine == EngineKind::kCpu || options.engine == EngineKind::kReference ||
                      options.precision == Precision::kFp64;
  const bool on_gpu = options.engine == EngineKind::kFused || options.engine == EngineKind::kCublas ||
                      options.precision == Precision::kMixed || options.precision == Precision::kTf32;
  const Flag& device = find_flag(flags, "device");
  const std::string wanted = device.get().front();
  const bool moves = device.given && (wanted == "cpu" ? on_gpu : on_cpu && wanted != "auto");
  if (moves || find_flag(flags, "engine").given || find_flag(flags, "precision").given) {
    options.engine = EngineKind::kAuto;
    options.precision = Precision::kAuto;
  }
}

void require_available(const std::string& path, const Flag& flag) {
  std::error_code ignored;
  if (path == "-" ? isatty(STDIN_FILENO) == 0 : std::filesystem::exists(path, ignored)) return;
  throw InputError(fmt::format("the run read {} name the same data with {}",
                               path == "-" ? "standard input; pipe that in again, or" : path + ", which is gone;",
                               flag.spelling()));
}

void amend(TrainOptions& options, const Flags& flags) {
  if (find_flag(flags, "test-data").given && options.data.test_paths.empty()) {
    throw InputError("--test-data: the run began without a test file; `mlptrain eval` scores its model on one");
  }
  if (find_flag(flags, "val-data").given && options.data.val_paths.empty()) {
    throw InputError("--val-data: the run began without a validation file");
  }
  drop_overruled(options.compute, flags);
  for (Flag& stored : train_flags(options)) {
    for (const Flag& change : flags) {
      if (change.name != stored.name) continue;
      if (change.given) stored.assign(change.get());
      if (change.given || !stored.several_words) continue;
      for (const std::string& path : stored.get()) require_available(path, change);
    }
  }
}

void resume(const ResumeArguments& arguments, const Flags& flags) {
  RunConsole console(arguments.console);
  console.conclude(resume_run(arguments.folder, [&](TrainOptions& options) { amend(options, flags); }, console));
}

}  // namespace

Command resume_command() {
  return make_command<ResumeArguments>({"resume",
                                        "Go on with an interrupted run, or extend a finished one",
                                        {"mlptrain resume runs/motor", "mlptrain resume runs/motor --epochs 20000",
                                         "mlptrain resume runs/motor --device cpu --data /mnt/logs/motor.csv"}},
                                       resume_command_flags, resume);
}

}  // namespace mlptrain::cli
