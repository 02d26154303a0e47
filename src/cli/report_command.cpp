#include <string>

#include "cli/command.hpp"
#include "cli/console.hpp"
#include "report/extras.hpp"

namespace mlptrain::cli {
namespace {

struct ReportOptions {
  std::string folder;
};

Flags report_flags(ReportOptions& options) {
  return {
      flag("folder", "FOLDER", "The folder of a finished run", options.folder, path_value()).positional().required()};
}

void run_report(const ReportOptions& options) { print_result(rebuild_run_report(options.folder).string() + "\n"); }

}  // namespace

Command report_command() {
  return make_command<ReportOptions>(
      {"report", "Draw a run's plots and report.html again", {"mlptrain report runs/e_10000-bs_4000-lr_0.001"}},
      report_flags, run_report);
}

}  // namespace mlptrain::cli
