// A model as an ONNX graph: its columns' encoding if the inputs are named, its members, and their weighted mean.
#include <fmt/core.h>

#include <algorithm>
#include <climits>
#include <set>

#include "export/formats.hpp"
#include "export/raw_network.hpp"
#include "features/transform.hpp"
#include "mlptrain/error.hpp"

namespace mlptrain {
namespace {

std::string add_named_inputs(Graph& graph, const Schema& schema) {
  std::vector<std::string> parts;
  for (const Transform& transform : schema.transforms) {
    const std::string made = transform.kind->add_nodes(schema, transform, graph);
    if (!made.empty()) parts.push_back(made);
    for (std::size_t i = 0; made.empty() && i < transform.scaling.size(); ++i) {
      const std::string given = graph.input(transform.kind->input(schema, transform, i).name, Graph::kDouble);
      parts.push_back(graph.scaled(given, transform.scaling[i]));
    }
  }
  for (std::set<std::string> names; const Graph::Tensor& input : graph.inputs) {
    if (!names.insert(input.name).second)
      throw InputError(fmt::format("two inputs would have the name \"{}\"; rename that column", input.name));
  }
  return graph.add({"Concat", parts, {{"axis", 1}}});
}

std::string with_ramps(Graph& graph, const std::string& input, std::span<const Ramp> ramps) {
  std::vector<std::int64_t> sources;
  std::vector<float> centers, slopes, heights;
  for (const Ramp& ramp : ramps) {
    sources.push_back(ramp.input);
    centers.push_back(ramp.center);
    slopes.push_back(ramp.slope);
    heights.push_back(ramp.height);
  }
  const std::string values = graph.add({"Gather", {input, graph.list(sources)}, {{"axis", 1}}}),
                    height = graph.list(heights);
  const std::string lines = graph.add({"Mul", {graph.add({"Sub", {values, graph.list(centers)}}), graph.list(slopes)}});
  const std::string bounded = graph.add({"Min", {graph.add({"Max", {lines, graph.add({"Neg", {height}})}}), height}});
  return graph.add({"Concat", {input, bounded}, {{"axis", 1}}});
}

std::string add_layers(Graph& graph, std::string value, const Network& network, const std::string& prefix) {
  const std::vector<NamedTensor> tensors = tensors_of(network.shape, network.weights);
  const auto constant = [&](const NamedTensor& tensor) {
    return graph.constant(tensor.values, tensor.dimensions, prefix + tensor.name);
  };
  for (std::size_t i = 0; i < tensors.size(); i += 2) {
    value = graph.add({"Gemm", {value, constant(tensors[i]), constant(tensors[i + 1])}, {{"transB", 1}}});
    if (i + 2 == tensors.size()) break;
    value = network.shape.activation == Activation::kRelu
                ? graph.add({"Relu", {value}})
                : graph.add({"Mul", {value, graph.add({"Sigmoid", {value}})}});
  }
  return value;
}

// Lengthens `wanted` until no column's name starts with it.
std::string unused_name(std::string wanted, const Schema& schema) {
  while (std::ranges::any_of(schema.features, [&](const Column& column) { return column.name.starts_with(wanted); }))
    wanted += '_';
  return wanted;
}

}  // namespace

std::string encode_onnx(const Model& model, const Metadata& metadata, bool named_inputs) {
  if (model.parameter_count() * sizeof(float) > INT_MAX - (1U << 26)) {
    throw InputError("this model does not fit ONNX's limit of 2 GiB for a file");
  }
  Graph graph = {named_inputs ? unused_name("mlptrain/", model.schema) : ""};
  if (!named_inputs) graph.inputs = {{"input", Graph::kFloat, {model.schema.inputs()}}};
  std::map<int, std::string> by_bins = {{0, named_inputs ? add_named_inputs(graph, model.schema) : "input"}};
  std::vector<std::string> outputs;
  for (std::size_t member = 0; member < model.members.size(); ++member) {
    const Network network = fold_scaling(model, member, !named_inputs);
    const int bins = network.shape.ramps.empty() ? 0 : network.shape.bins;
    if (!by_bins.contains(bins)) by_bins[bins] = with_ramps(graph, by_bins[0], network.shape.ramps);
    outputs.push_back(add_layers(graph, by_bins[bins], network, member == 0 ? "" : fmt::format("member{}.", member)));
    if (!model.is_mixed()) continue;
    outputs.back() = graph.add(
        {"Mul", {outputs.back(), graph.list(std::vector{static_cast<float>(network.share / model.total_share())})}});
  }
  const bool name_is_taken = named_inputs && std::ranges::count(model.schema.features, "output", &Column::name) > 0;
  if (outputs.size() > 1) graph.add({model.is_mixed() ? "Sum" : "Mean", outputs});
  graph.nodes.back().output = name_is_taken ? unused_name("output", model.schema) : "output";
  return onnx_file(graph, {graph.nodes.back().output, Graph::kFloat, {model.outputs()}}, metadata);
}

}  // namespace mlptrain
