#include <fmt/core.h>

#include "cli/command.hpp"
#include "cli/console.hpp"
#include "cli/help.hpp"
#include "engines/gpu.hpp"
#include "mlptrain/error.hpp"
#include "options/flag.hpp"
#include "verify/parity.hpp"

namespace mlptrain::cli {
namespace {

// The default model with a short last batch, an awkward one with every option, and a deep one with the rest.
std::vector<ProblemSpec> problems() {
  const Hyperparameters options = {
      .epochs = 3, .batch_size = 97, .weight_decay = 0.1, .schedule = Schedule::kCosine, .warmup = 0.2};
  return {
      {{30, {128, 128}, 1}, 700, 100, {.epochs = 2, .batch_size = 600}},
      {{33, {50, 21}, 3}, 300, 33, options},
      {{7, {96, 40, 96}, 2, Activation::kSilu, 9}, 300, 33, {.epochs = 2, .batch_size = 128, .loss = Loss::kHuber}}};
}

// Prints a row; false if the engine is wrong or fails. A failure must not hide the rows of the other engines.
bool verify(const Device& device, const EngineChoice& choice, const Problem& problem) {
  print_result(fmt::format("{:<7} {:<7} {:<9} {:<31} ", device.id(), name_of(choice.engine), name_of(choice.precision),
                           problem.shape.describe()));
  std::string obstacle = choice.engine == EngineKind::kFused ? fused_obstacle(*device.gpu, problem.shape) : "";
  if (choice.precision == Precision::kTf32 && device.gpu->architecture < 80) obstacle = "it needs sm_80 or later";
  if (!obstacle.empty()) {
    print_result(fmt::format("skipped: {}\n", obstacle));
    return true;
  }
  try {
    const Deviations found = compare_with_reference(*make_resident(device, problem.data), choice, problem);
    const Deviations limit = tolerances(choice.precision);
    const auto cell = [&](double Deviations::* kind) {
      return fmt::format("{:.1e} / {:.0e}", found.*kind, limit.*kind);
    };
    print_result(fmt::format("{:<16} {:<16} {:<16} {:<16} {}\n", cell(&Deviations::gradient), cell(&Deviations::adam),
                             cell(&Deviations::loss), cell(&Deviations::prediction),
                             found.within(limit) ? "ok" : "WRONG"));
    return found.within(limit);
  } catch (const DeviceError& error) {
    print_result(fmt::format("FAILED: {}\n", error.what()));
    return false;
  }
}

void run_verify(const FitOptions& options) {
  const Device device = choose_device({.device = options.device, .threads = options.threads});
  announce(device);
  std::vector<std::pair<Device, EngineChoice>> engines = {{{std::nullopt, device.threads, ""}, {EngineKind::kCpu}}};
  if (device.gpu) {
    engines.push_back({device, {EngineKind::kFused, Precision::kMixed}});
    engines.push_back({device, {EngineKind::kCublas, Precision::kFp32}});
    engines.push_back({device, {EngineKind::kCublas, Precision::kTf32}});
    engines.push_back({device, {EngineKind::kCublas, Precision::kMixed}});
  }

  print_result(fmt::format("{}{}\nRelative deviation from the float64 reference / its limit:\n", version_text(),
                           device.describe()));
  print_result(fmt::format("{:<7} {:<7} {:<9} {:<31} {:<16} {:<16} {:<16} {:<16} result\n", "device", "engine",
                           "precision", "model", "gradient", "Adam", "loss", "prediction"));
  bool all_right = true;
  for (const auto& [where, choice] : engines) {
    for (const ProblemSpec& spec : problems()) all_right = verify(where, choice, make_problem(spec)) && all_right;
  }
  if (!all_right) throw Error("an engine failed or disagrees with the reference; please report the table above");
}

}  // namespace

Command verify_command() {
  const auto flags = [](FitOptions& options) { return setting_flags(settings_of(options), {"device", "threads"}); };
  return make_command<FitOptions>(
      {"verify", "Check this machine's engines against the reference", {"mlptrain verify --device cuda:1"}}, flags,
      run_verify);
}

}  // namespace mlptrain::cli
