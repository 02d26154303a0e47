#include "export/export.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <nlohmann/json.hpp>

#include "core/atomic_file.hpp"
#include "core/setting.hpp"
#include "export/formats.hpp"
#include "export/graph_check.hpp"
#include "export/probes.hpp"
#include "export/raw_network.hpp"
#include "features/transform.hpp"
#include "mlptrain/error.hpp"
#include "model/quantiles.hpp"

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

std::vector<std::string> output_names(const Schema& schema) {
  std::vector<std::string> names = names_of(schema.targets);
  std::ranges::copy(quantile_names(schema), std::back_inserter(names));
  return names;
}

// What a program needs to build the inputs from a table's columns.
Metadata describe(const Schema& schema, const std::string& warning) {
  json features = json::array();
  for (const Column& column : schema.features) {
    constexpr std::array kKinds = {"number", "boolean", "category"};
    features.push_back({{"name", column.name}, {"kind", kKinds.at(static_cast<std::size_t>(column.kind))}});
    if (column.kind != ColumnKind::kCategory) features.back()["fill"] = column.fill;
    if (!column.levels.empty()) features.back()["levels"] = column.levels;
    if (!column.means.empty()) features.back()["means"] = column.means;
    if (column.kind != ColumnKind::kCategory && !codes_of(schema, column).empty())
      features.back()["missing_codes"] = codes_of(schema, column);
  }
  Metadata metadata = {{"input_names", json(schema.input_names()).dump()},
                       {"target_names", json(output_names(schema)).dump()},
                       {"features", features.dump()}};
  if (const auto derived = derived_inputs(schema); !derived.empty())
    metadata.emplace_back("derived_inputs", json(derived).dump());
  if (!warning.empty()) metadata.emplace_back("warning", json(warning).dump());
  return metadata;
}

std::string describe_inputs(const Schema& schema, bool named_inputs) {
  std::string text =
      fmt::format("float32 [batch, {}] to [batch, {}], both in the data's own units.\nInputs, in order: {}\n",
                  schema.inputs(), output_names(schema).size(), fmt::join(schema.input_names(), ", "));
  if (named_inputs) {
    text = fmt::format("an input [batch] for each column, to float{} [batch, {}].\n",
                       needs_double_outputs(schema) ? 64 : 32, output_names(schema).size()) +
           "Numbers are float64, with NaN for a gap; text is strings.\n";
  }
  if (!schema.quantiles.empty()) text += fmt::format("Outputs, in order: {}\n", fmt::join(output_names(schema), ", "));
  const std::vector<std::string> derived = derived_inputs(schema);
  if (!derived.empty())
    text += "The file keeps no state. The caller must make these inputs, in time order and afresh for each session:\n";
  for (const std::string& line : derived) text += "  " + line + '\n';
  if (std::ranges::any_of(schema.features, &Column::is_held))
    text += fmt::format(
        "`predict` lets a column's last value stand in for a missing one, for up to {} rows. For the same answers, the "
        "caller must too.\n",
        LogRules::kHold);
  return text;
}

// How far a graph's answers are from those of `predict`. Each sentence is empty where there is nothing to say.
struct Verdict {
  std::string refusal, warning;
};

Verdict check_graph(const Graph& graph, const Model& model, bool named_inputs) {
  // These are in standard deviations of the target. Real rows are many more than the probes, and may lie where the
  // network is steeper, so they are allowed several times as much.
  constexpr double kUnnoticed = 5e-5, kMostError = 1e-3, kRealRowsFactor = 5;
  const double error = worst_graph_error(graph, model, named_inputs);
  const std::string columns = named_inputs ? "" : coarsest_columns(model.schema);
  if (error <= (columns.empty() ? kMostError : kUnnoticed)) return {};
  const std::string effect =
      std::isfinite(error)
          ? fmt::format("differ from `mlptrain predict` by up to about {:.2g} of the target's standard deviation",
                        kRealRowsFactor * error)
          : "overflow";
  if (columns.empty())
    return {fmt::format("the exported model's predictions would {}; use `mlptrain predict`, or a .h file", effect), ""};
  const std::string text = fmt::format(
      "float32 cannot resolve the raw values of {}, so an exported model's predictions {}; an .onnx file with {}, or a "
      ".h file, keeps their digits",
      columns, effect, setting("named_inputs"));
  return error > kMostError ? Verdict{text, ""} : Verdict{"", text};
}

// A .pt file holds the same weights as the plain graph.
Verdict check_state_dict(const Model& model) {
  return coarsest_columns(model.schema).empty() ? Verdict() : check_graph(onnx_graph(model, false), model, false);
}

std::string target_past_obstacle(const Schema& schema) {
  return schema.has_feedback() || schema.has_measured_inputs()
             ? "this model takes its target's past as inputs, and only a C header keeps such a state; export it as .h"
             : "";
}

}  // namespace

std::string state_dict_obstacle(const Model& model) {
  if (std::string obstacle = target_past_obstacle(model.schema); !obstacle.empty()) return obstacle;
  const Shape& shape = model.members.front().shape;
  if (model.members.size() > 1)
    return fmt::format("a .pt file holds one network, and this model is an ensemble of {}; export it as .onnx",
                       model.members.size());
  if (shape.activation == Activation::kRelu && shape.ramps.empty() && !shape.input_map)
    return check_state_dict(model).refusal;
  return fmt::format(
      "a .pt file holds only the weights of a plain ReLU network, and this model has {}; export it as .onnx",
      shape.input_map       ? "ranked, whitened or paired inputs"
      : shape.ramps.empty() ? "the activation silu"
                            : "bins");
}

Exported export_model(const Model& model, const std::filesystem::path& file, const ExportOptions& options) {
  std::string extension = file.extension();
  std::ranges::transform(extension, extension.begin(), [](unsigned char c) { return std::tolower(c); });
  const bool onnx = extension == ".onnx", header = extension == ".h";
  if (!onnx && !header && extension != ".pt" && extension != ".pth") {
    throw InputError(fmt::format("{}: the name must end in .pt (PyTorch), .onnx or .h (C)", file.string()));
  }
  if (!onnx && !header && !state_dict_obstacle(model).empty()) throw InputError(state_dict_obstacle(model));
  if (onnx && !target_past_obstacle(model.schema).empty()) throw InputError(target_past_obstacle(model.schema));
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
  const Graph graph = onnx ? onnx_graph(model, options.named_inputs) : Graph();
  const auto [refusal, warning] = onnx ? check_graph(graph, model, options.named_inputs) : check_state_dict(model);
  if (!refusal.empty()) throw InputError(refusal);
  const Metadata metadata = describe(model.schema, warning);
  write_file(file, onnx ? onnx_file(graph, metadata) : encode_state_dict(model, metadata));
  const char* of_order = onnx || model.schema.quantiles.size() < 2
                             ? ""
                             : "The file holds only weights. Sort each target's quantiles, so that they never cross.\n";
  return {describe_inputs(model.schema, options.named_inputs) + of_order, warning};
}

}  // namespace mlptrain
