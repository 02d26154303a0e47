#include "export/export.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <nlohmann/json.hpp>

#include "core/atomic_file.hpp"
#include "core/setting.hpp"
#include "export/formats.hpp"
#include "export/raw_network.hpp"
#include "features/transform.hpp"
#include "mlptrain/error.hpp"

namespace mlptrain {
namespace {

using nlohmann::json;

// Neither a state_dict nor a graph holds any state, so the caller must make these inputs. A line defines each.
std::vector<std::string> derived_inputs(const Schema& schema) {
  std::vector<std::string> lines;
  for (const Transform& transform : schema.transforms) {
    for (std::size_t i = 0; i < transform.scaling.size(); ++i) {
      const auto [name, definition] = transform.kind->input(schema, transform, i);
      if (!definition.empty()) lines.push_back(fmt::format("{}: {}.", name, definition));
    }
  }
  return lines;
}

// What a program needs to build the inputs from a table's columns.
Metadata describe(const Schema& schema, const std::string& warning) {
  json features = json::array();
  for (const Column& column : schema.features) {
    constexpr std::array kKinds = {"number", "boolean", "category"};
    features.push_back({{"name", column.name}, {"kind", kKinds.at(static_cast<std::size_t>(column.kind))}});
    if (column.kind != ColumnKind::kCategory) features.back()["fill"] = column.fill;
    if (!column.levels.empty()) features.back()["levels"] = column.levels;
  }
  Metadata metadata = {{"input_names", json(schema.input_names()).dump()},
                       {"target_names", json(names_of(schema.targets)).dump()},
                       {"features", features.dump()}};
  if (const auto derived = derived_inputs(schema); !derived.empty())
    metadata.emplace_back("derived_inputs", json(derived).dump());
  if (!warning.empty()) metadata.emplace_back("warning", json(warning).dump());
  return metadata;
}

std::string describe_inputs(const Schema& schema, bool named_inputs) {
  std::string text =
      fmt::format("float32 [batch, {}] to [batch, {}], both in the data's own units.\nInputs, in order: {}\n",
                  schema.inputs(), schema.targets.size(), fmt::join(schema.input_names(), ", "));
  if (named_inputs) {
    text = fmt::format("an input [batch] for each column, to float32 [batch, {}].\n", schema.targets.size()) +
           "Numbers are float64, with NaN for a gap; text is strings.\n";
  }
  const std::vector<std::string> derived = derived_inputs(schema);
  if (!derived.empty())
    text += "The file keeps no state. The caller must make these inputs, in time order and afresh for each session:\n";
  for (const std::string& line : derived) text += "  " + line + '\n';
  return text;
}

}  // namespace

std::string state_dict_obstacle(const Model& model) {
  const Shape& shape = model.members.front().shape;
  if (model.members.size() > 1)
    return fmt::format("a .pt file holds one network, and this model is an ensemble of {}; export it as .onnx",
                       model.members.size());
  if (shape.activation == Activation::kRelu && shape.ramps.empty()) return "";
  return fmt::format(
      "a .pt file holds only the weights of a plain ReLU network, and this model has {}; export it as .onnx",
      shape.ramps.empty() ? "the activation silu" : "bins");
}

Exported export_model(const Model& model, const std::filesystem::path& file, const ExportOptions& options) {
  std::string extension = file.extension();
  std::ranges::transform(extension, extension.begin(), [](unsigned char c) { return std::tolower(c); });
  const bool onnx = extension == ".onnx", header = extension == ".h";
  if (!onnx && !header && extension != ".pt" && extension != ".pth") {
    throw InputError(fmt::format("{}: the name must end in .pt (PyTorch), .onnx or .h (C)", file.string()));
  }
  if (!onnx && !header && !state_dict_obstacle(model).empty()) throw InputError(state_dict_obstacle(model));
  if (options.named_inputs && !onnx) throw InputError(setting("named_inputs") + " is for an .onnx file");
  if (options.interval && !header)
    throw InputError(setting("interval") + " is for a .h file; the others hold no intervals");
  if (options.interval) model.calibration.require(*options.interval);
  if (std::error_code ignored; !std::filesystem::is_directory(std::filesystem::absolute(file).parent_path(), ignored)) {
    throw InputError(fmt::format("cannot write {}: there is no such folder", file.string()));
  }
  if (header) {
    const bool has_usual = !options.interval && model.calibration.supports(kUsualLevel);
    const Header made = encode_c_header(model, file.stem(), has_usual ? kUsualLevel : options.interval);
    write_file(file, made.text);
    return {made.description, ""};
  }
  const std::string warning = options.named_inputs ? "" : float32_warning(model);  // Named inputs are float64.
  const Metadata metadata = describe(model.schema, warning);
  write_file(file, onnx ? encode_onnx(model, metadata, options.named_inputs) : encode_state_dict(model, metadata));
  return {describe_inputs(model.schema, options.named_inputs), warning};
}

}  // namespace mlptrain
