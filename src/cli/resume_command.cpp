#include <fmt/core.h>
#include <unistd.h>

#include <filesystem>

#include "cli/command.hpp"
#include "cli/run_console.hpp"
#include "mlptrain/error.hpp"

namespace mlptrain::cli {
namespace {

struct ResumeArguments {
  std::string folder;
  TrainOptions changes;  // Only the fields whose flags are given count.
  ConsoleOptions console;
};

Flags resume_command_flags(ResumeArguments& arguments) {
  Flags flags = train_flags(arguments.changes);
  std::erase_if(flags, [](const Flag& each) {
    return each.group != kSettingGroupNames[kDevice] && !each.several_words && each.name != "epochs" &&
           each.name != "checkpoint-every";
  });
  for (Flag& each : flags) {
    if (each.group != kSettingGroupNames[kDevice]) each.group = "The run";
    if (each.several_words) each.help = fmt::format("Where the same files of the run's --{} are now", each.name);
    each.default_text = "as before";
    each.is_required = false;
  }
  find_flag(flags, "epochs").help = "The new total of epochs";
  add_flags(flags, "The run", {flag("run", "RUN", "The run's folder", arguments.folder, path_value()).positional()});
  add_console_flags(flags, arguments.console);
  return flags;
}

// An engine or a precision that the run once asked for gives way to what is asked for now.
void drop_overruled(FitOptions& options, const Flags& flags) {
  const bool on_cpu = options.engine == "cpu" || options.engine == "reference" || options.precision == "fp64";
  const bool on_gpu = options.engine == "fused" || options.engine == "cublas" || options.precision == "mixed" ||
                      options.precision == "tf32";
  const Flag& device = find_flag(flags, "device");
  const std::string wanted = device.get().front();
  const bool moves = device.given && (wanted == "cpu" ? on_gpu : on_cpu && wanted != "auto");
  if (moves || find_flag(flags, "engine").given || find_flag(flags, "precision").given) {
    options.engine = options.precision = "auto";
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
  if (find_flag(flags, "test-data").given && options.files.test_paths.empty()) {
    throw InputError("--test-data: the run began without a test file; `mlptrain eval` scores its model on one");
  }
  if (find_flag(flags, "val-data").given && options.files.val_paths.empty()) {
    throw InputError("--val-data: the run began without a validation file");
  }
  drop_overruled(options, flags);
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
