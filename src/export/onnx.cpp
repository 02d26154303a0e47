// A model as an ONNX graph: its columns' encoding if the inputs are named, its members, and their weighted mean.
#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <climits>
#include <cmath>
#include <map>

#include "export/onnx_graph.hpp"
#include "export/raw_network.hpp"
#include "mlptrain/error.hpp"
#include "table/number.hpp"

namespace mlptrain {
namespace {

// [batch, 1], scaled in float64 as `predict` does it.
std::string scaled_number(OnnxGraph& graph, const std::string& value, const Scaling& scaling) {
  const std::string centred = graph.node("Sub", {value, graph.list(std::vector{scaling.offset})});
  const std::string scaled = graph.node("Div", {centred, graph.list(std::vector{scaling.scale})});
  return graph.node("Unsqueeze", {graph.node("Cast", {scaled}, {{"to", OnnxGraph::kFloat}}),
                                  graph.list(std::vector<std::int64_t>{1})});
}

std::string filled_number(OnnxGraph& graph, const Schema& schema, const Column& column) {
  const std::string fill = graph.list(std::vector{column.fill});
  const std::string is_finite =
      graph.node("Less", {graph.node("Abs", {column.name}), graph.list(std::vector{HUGE_VAL})});
  std::string value = graph.node("Where", {is_finite, column.name, fill});
  for (const std::string& code : schema.na) {
    if (!is_number(code)) continue;
    value = graph.node("Where",
                       {graph.node("Equal", {value, graph.list(std::vector{read_number(code).value})}), fill, value});
  }
  return value;
}

// A graph cannot fold text as `predict` does, so it lists the spellings that are likely.
std::vector<std::pair<std::string, int>> spellings_of(const Schema& schema, const Column& column) {
  std::map<std::string, int> indices;
  for (int index = 0; const std::string& level : column.levels) indices[level] = index++;
  for (int index = 0; index < std::ssize(column.levels) && !schema.exact_levels; ++index) {
    std::string text = column.levels[index];
    for (const bool upper : {true, false}) {
      std::ranges::transform(text, text.begin(),
                             [&](unsigned char c) { return upper ? std::toupper(c) : std::tolower(c); });
      indices.try_emplace(text, index);
    }
    if (!text.empty()) text.front() = static_cast<char>(std::toupper(static_cast<unsigned char>(text.front())));
    indices.try_emplace(text, index);
  }
  if (column.kind == ColumnKind::kCategory) {
    std::vector<std::string> missing = schema.na;
    missing.emplace_back();
    if (!schema.exact_levels) missing.insert(missing.end(), {"NA", "N/A", "#N/A", "NaN", "nan", "NULL", "null"});
    for (const std::string& text : missing) indices.try_emplace(text, static_cast<int>(column.fill));
  }
  return {indices.begin(), indices.end()};
}

// [batch, levels]. An unseen level is none of them.
std::string scaled_levels(OnnxGraph& graph, const std::string& text, const Schema& schema, const Column& column) {
  const auto count = static_cast<int>(column.levels.size());
  std::vector<float> table;
  for (int level = 0; level <= count; ++level) {
    for (int i = 0; const Scaling& scaling : std::span(column.scaling).first(column.first_history_input()).last(count))
      table.push_back(static_cast<float>(((i++ == level ? 1 : 0) - scaling.offset) / scaling.scale));
  }
  return graph.node("Gather", {graph.constant<float>(table, {count + 1, count}),
                               graph.index_of(text, spellings_of(schema, column), count)});
}

std::string add_named_inputs(OnnxGraph& graph, const Schema& schema) {
  const std::vector<std::string> names = schema.input_names();
  const std::vector<Scaling> scalings = schema.input_scalings();
  std::vector<std::string> parts, declared;
  const auto declare = [&](const std::string& name, OnnxGraph::Type type) {
    if (std::ranges::count(declared, name) > 0)
      throw InputError(fmt::format("two inputs would have the name \"{}\"; rename that column", name));
    graph.add_input(declared.emplace_back(name), type, 0);
    return name;
  };
  const auto add_derived = [&](std::size_t first, std::size_t end) {
    for (std::size_t i = first; i < end; ++i)
      parts.push_back(scaled_number(graph, declare(names[i], OnnxGraph::kDouble), scalings[i]));
  };
  std::size_t first = 0;
  for (const Column& column : schema.features) {
    const bool category = column.kind == ColumnKind::kCategory;
    declare(column.name, category ? OnnxGraph::kString : OnnxGraph::kDouble);
    if (!category) parts.push_back(scaled_number(graph, filled_number(graph, schema, column), column.scaling.front()));
    if (!column.levels.empty()) {
      parts.push_back(scaled_levels(graph, category ? column.name : declare(column.name + "_state", OnnxGraph::kString),
                                    schema, column));
    }
    add_derived(first + column.first_history_input(), first + column.scaling.size());
    first += column.scaling.size();
  }
  add_derived(first, names.size());
  return graph.node("Concat", parts, {{"axis", 1}});
}

std::string with_ramps(OnnxGraph& graph, const std::string& input, std::span<const Ramp> ramps) {
  std::vector<std::int64_t> sources;
  std::vector<float> centers, slopes, heights;
  for (const Ramp& ramp : ramps) {
    sources.push_back(ramp.input);
    centers.push_back(ramp.center);
    slopes.push_back(ramp.slope);
    heights.push_back(ramp.height);
  }
  const std::string values = graph.node("Gather", {input, graph.list(sources)}, {{"axis", 1}}),
                    height = graph.list(heights);
  const std::string lines = graph.node("Mul", {graph.node("Sub", {values, graph.list(centers)}), graph.list(slopes)});
  const std::string bounded = graph.node("Min", {graph.node("Max", {lines, graph.node("Neg", {height})}), height});
  return graph.node("Concat", {input, bounded}, {{"axis", 1}});
}

std::string add_layers(OnnxGraph& graph, std::string value, const Network& network, const std::string& prefix) {
  const std::vector<NamedTensor> tensors = tensors_of(network.shape, network.weights);
  const auto constant = [&](const NamedTensor& tensor) {
    return graph.constant(tensor.values, tensor.dimensions, prefix + tensor.name);
  };
  for (std::size_t i = 0; i < tensors.size(); i += 2) {
    value = graph.node("Gemm", {value, constant(tensors[i]), constant(tensors[i + 1])}, {{"transB", 1}});
    if (i + 2 == tensors.size()) break;
    value = network.shape.activation == Activation::kRelu ? graph.node("Relu", {value})
                                                          : graph.node("Mul", {value, graph.node("Sigmoid", {value})});
  }
  return value;
}

// `wanted`, lengthened until no column's name starts with it.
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
  OnnxGraph graph(named_inputs ? unused_name("mlptrain/", model.schema) : "");
  if (!named_inputs) graph.add_input("input", OnnxGraph::kFloat, model.schema.inputs());
  std::map<int, std::string> encoded = {
      {0, named_inputs ? add_named_inputs(graph, model.schema) : "input"}};  // By bins.
  std::vector<std::string> outputs;
  for (std::size_t member = 0; member < model.members.size(); ++member) {
    const Network network = fold_scaling(model, member, !named_inputs);
    const int bins = network.shape.ramps.empty() ? 0 : network.shape.bins;
    if (!encoded.contains(bins)) encoded[bins] = with_ramps(graph, encoded[0], network.shape.ramps);
    outputs.push_back(add_layers(graph, encoded[bins], network, member == 0 ? "" : fmt::format("member{}.", member)));
    if (!model.is_mixed()) continue;
    outputs.back() = graph.node(
        "Mul", {outputs.back(), graph.list(std::vector{static_cast<float>(network.share / model.total_share())})});
  }
  const bool name_is_taken = named_inputs && std::ranges::count(model.schema.features, "output", &Column::name) > 0;
  graph.add_output(name_is_taken ? unused_name("output", model.schema) : "output",
                   outputs.size() == 1 ? outputs.front() : graph.node(model.is_mixed() ? "Sum" : "Mean", outputs),
                   model.outputs());
  return graph.file(metadata);
}

}  // namespace mlptrain
