#include <fmt/core.h>

#include "cli/command.hpp"
#include "cli/console.hpp"
#include "engines/device.hpp"

namespace mlptrain::cli {
namespace {

void list_devices(const Flags& /*flags*/) {
  const GpuSurvey survey = survey_gpus();
  if (!survey.gpus.empty()) {
    print_result(
        fmt::format("{:<8} {:<14} {:<6} {:>9} {:>10}  name\n", "device", "bus", "arch", "free MiB", "total MiB"));
  }
  for (const Gpu& gpu : survey.gpus) {
    print_result(fmt::format("cuda:{:<3} {:<14} sm_{:<3} {:>9} {:>10}  {}\n", gpu.index, gpu.bus_id, gpu.architecture,
                             gpu.free_bytes ? std::to_string(*gpu.free_bytes >> 20) : "unknown", gpu.total_bytes >> 20,
                             gpu.name));
  }
  if (survey.gpus.empty()) print_result(fmt::format("No GPU: {}.\n", survey.absence));
  flush_output();  // The table is most useful just when no card can be chosen.
  print_result(fmt::format("--device auto picks {}\n", choose_device({}).describe()));
}

}  // namespace

Command devices_command() {
  return {
      "devices", "List the GPUs, their free memory, and what auto would pick", {"mlptrain devices"}, {}, list_devices};
}

}  // namespace mlptrain::cli
