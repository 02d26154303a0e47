#include <fmt/core.h>

#include <string>

#include "cli/command.hpp"
#include "cli/console.hpp"
#include "export/export.hpp"
#include "model/model.hpp"

namespace mlptrain::cli {
namespace {

struct ExportOptions {
  std::string model, to;
};

Flags export_flags(ExportOptions& options) {
  return {flag("model", "RUN", "A run folder or a model.safetensors", options.model, path_value()).required(),
          flag("to", "FILE", "What to write: FILE.pt (a PyTorch state_dict) or FILE.onnx", options.to, path_value())
              .required()};
}

void run_export(const ExportOptions& options) {
  const Model model = load_model(options.model);
  const std::string warning = export_model(model, options.to);
  if (!warning.empty()) print_warning(warning);
  std::string inputs;
  for (const std::string& name : model.schema.input_names()) inputs += (inputs.empty() ? "" : ", ") + name;
  print_result(
      fmt::format("Wrote {}: float32 [batch, {}] to [batch, {}], both in the data's own units.\nInputs, in order: {}\n",
                  options.to, model.shape.inputs, model.shape.outputs, inputs));
  const std::vector<std::string> derived = derived_inputs(model.schema);
  if (!derived.empty())
    print_result(
        "The file keeps no state. The caller must make these inputs, in time order and afresh for each session:\n");
  for (const std::string& line : derived) print_result("  " + line + '\n');
}

}  // namespace

Command export_command() {
  return make_command<ExportOptions>({"export",
                                      "Write a model as a PyTorch or ONNX file",
                                      {"mlptrain export --model runs/e_10000-bs_4000-lr_0.001 --to amps.onnx"}},
                                     export_flags, run_export);
}

}  // namespace mlptrain::cli
