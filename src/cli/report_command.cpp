#include <fmt/core.h>

#include <string>

#include "cli/command.hpp"
#include "cli/console.hpp"
#include "report/extras.hpp"
#include "run/sweep.hpp"
#include "run/sweep_folder.hpp"

namespace mlptrain::cli {
namespace {

struct ReportOptions {
  std::string folder;
};

Flags report_flags(ReportOptions& options) {
  return {flag("folder", "FOLDER", "The folder of a finished run, or of a sweep", options.folder, path_value())
              .positional()
              .required()};
}

std::filesystem::path rebuild_sweep_report(const std::filesystem::path& folder) {
  const SweepState sweep = merge_sweep(folder, nullptr);
  if (const std::int64_t pending = sweep.count(TrialStatus::kPending); pending > 0) {
    print_warning(fmt::format("the sweep is not finished, with {} of {} trials left; running it again trains them",
                              pending, sweep.ranking.size()));
  }
  return folder / kSweepPageFile;
}

void run_report(const ReportOptions& options) {
  const auto rebuild = is_sweep_folder(options.folder) ? rebuild_sweep_report : rebuild_run_report;
  print_result(rebuild(options.folder).string() + "\n");
}

}  // namespace

Command report_command() {
  return make_command<ReportOptions>({"report",
                                      "Draw a run's plots and report.html again, or merge a sweep's trials",
                                      {"mlptrain report runs/e_10000-bs_4000-lr_0.001"}},
                                     report_flags, run_report);
}

}  // namespace mlptrain::cli
