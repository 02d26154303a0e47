#include <fmt/core.h>

#include "cli/command.hpp"
#include "cli/console.hpp"
#include "cli/search_console.hpp"
#include "search/curve.hpp"

namespace mlptrain::cli {
namespace {

struct CurveArguments {
  CurveRequest request;
  ConsoleOptions console;
};

Flags make_flags(CurveArguments& arguments) {
  Flags flags = curve_flags(arguments.request.options);
  add_folder_flags(flags, arguments.request.out, arguments.request.force, "runs/curve-e_EPOCHS-bs_BS-lr_RATE");
  add_console_flags(flags, arguments.console);
  return flags;
}

std::string curve_summary(const Curve& curve) {
  report::Table table{.header = {"Share", "Rows", "Epochs", "Test R²", "RMSE"}, .text_columns = 0};
  for (const auto& [fraction, rows, epochs, test] : curve.points) {
    table.rows.push_back(
        {{fmt::format("{}%", 100 * fraction), report::readable_count(rows), report::readable_count(epochs),
          report::readable_r2(test.r2), report::readable_number(test.rmse)}});
  }
  return fmt::format("{}{}\n{:12}{}\n", table_text(table), curve.verdict.sentence(), "saved in", curve.folder.string());
}

void curve(CurveArguments& arguments, const Flags& flags) {
  apply_dependent_defaults(arguments.request.options, flags);
  SearchConsole console(arguments.console);
  const std::optional<Curve> result = run_curve(arguments.request, console);
  if (!result) throw Interrupted("interrupted; nothing was written");
  print_result(arguments.console.json ? result->summary : curve_summary(*result));
}

}  // namespace

Command curve_command() {
  return make_command<CurveArguments>(
      {"curve",
       "Train on 25, 50, 75 and 100% of the rows, and say whether more data would help",
       {"mlptrain curve --data amps.csv --epochs 1000", "mlptrain curve --config runs/tune/config.toml"}},
      make_flags, curve);
}

}  // namespace mlptrain::cli
