#include <fmt/core.h>

#include <string>

#include "cli/command.hpp"
#include "cli/console.hpp"
#include "export/export.hpp"
#include "model/model.hpp"

namespace mlptrain::cli {
namespace {

struct ExportArguments : ExportOptions {
  std::string model, to;
};

Flags export_flags(ExportArguments& options) {
  return {flag("model", "RUN", "A run folder or a model.safetensors", options.model, path_value()).required(),
          flag("to", "FILE", "What to write: FILE.pt (a PyTorch state_dict), FILE.onnx or FILE.h (C)", options.to,
               path_value())
              .required(),
          switch_flag("named-inputs", "For ONNX: take the raw columns by name, with their text and gaps",
                      options.named_inputs),
          flag("interval", "LEVEL", "For C: the level of the prediction intervals", options.interval, fraction())
              .default_is("0.9, if the model is calibrated")};
}

void run_export(const ExportArguments& arguments) {
  const auto [description, warning] = export_model(load_model(arguments.model), arguments.to, arguments);
  if (!warning.empty()) print_warning(warning);
  print_result(fmt::format("Wrote {}: {}", arguments.to, description));
}

}  // namespace

Command export_command() {
  return make_command<ExportArguments>({"export",
                                        "Write a model as a PyTorch file, an ONNX file or a C header",
                                        {"mlptrain export --model runs/e_10000-bs_4000-lr_0.001 --to amps.onnx",
                                         "mlptrain export --model runs/tune --to amps.h"}},
                                       export_flags, run_export);
}

}  // namespace mlptrain::cli
