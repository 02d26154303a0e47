#include <fmt/core.h>

#include <cmath>

#include "cli/command.hpp"
#include "cli/run_console.hpp"

namespace mlptrain::cli {
namespace {

using CurveArguments = RunArguments<TrainOptions>;

Flags curve_command_flags(CurveArguments& arguments) {
  return arguments.with_output_flags(curve_flags(arguments.options), "runs/curve-e_EPOCHS-bs_BS-lr_RATE");
}

std::string verdict_sentence(const Verdict& verdict) {
  const auto [more_data, fall, margin] = verdict;
  if (std::isnan(fall)) return "It is unclear whether more data would help: the test rows cannot tell.";
  const std::string change =
      fmt::format("with all rows, the test MSE is {:.0f}% (± {:.0f}) {} than the best with up to half",
                  100 * std::abs(fall), 100 * margin, fall >= 0 ? "lower" : "higher");
  if (more_data == MoreData::kWouldHelp) return fmt::format("More data would help: {}.", change);
  if (more_data == MoreData::kWouldNotHelp) {
    return fmt::format(
        "More data is unlikely to help: {}. These settings may be the limit: try more --epochs, or `mlptrain tune`.",
        change);
  }
  return fmt::format(
      "It is unclear whether more data would help: {}. More test rows or an --ensemble would steady the curve.",
      change);
}

std::string curve_summary(const CurveRun& curve) {
  report::Table table{.header = {"Share", "Rows", "Epochs", "Test R²", "RMSE"}, .text_columns = 0};
  for (const auto& [fraction, rows, epochs, test] : curve.points) {
    table.rows.push_back({{fmt::format("{}%", 100 * fraction), count_text(rows), count_text(epochs),
                           report::readable_r2(test.r2), report::readable_number(test.rmse)}});
  }
  return fmt::format("{}{}\n{:12}{}\n", table_text(table), verdict_sentence(curve.verdict), "saved in",
                     curve.folder.string());
}

void curve(CurveArguments& arguments) {
  arguments.options.resolve();
  RunConsole console(arguments.console);
  const std::optional<CurveRun> result = run_curve(arguments.options, arguments.destination, console);
  if (!result) throw Interrupted("interrupted; nothing was written");
  print_result(arguments.console.json ? result->summary : curve_summary(*result));
}

}  // namespace

Command curve_command() {
  return make_command<CurveArguments>(
      {"curve",
       "Train on 25, 50, 75 and 100% of the rows, and say whether more data would help",
       {"mlptrain curve --data amps.csv --epochs 1000", "mlptrain curve --config runs/tune/config.toml"}},
      curve_command_flags, curve);
}

}  // namespace mlptrain::cli
