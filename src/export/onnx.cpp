// input [batch, inputs] -> (Gemm -> Relu)... -> Gemm -> output [batch, targets], with a Mean over an ensemble's
// members.
#include <fmt/core.h>

#include <climits>
#include <protozero/pbf_writer.hpp>

#include "export/formats.hpp"
#include "export/raw_network.hpp"
#include "mlptrain/error.hpp"

namespace mlptrain {
namespace {

using protozero::pbf_writer;

// Field numbers, from onnx.proto.
enum ModelField {
  kIrVersion = 1,
  kProducerName = 2,
  kProducerVersion = 3,
  kGraph = 7,
  kOpsetImport = 8,
  kMetadataProps = 14
};
enum OpsetField { kOpsetVersion = 2 };
enum EntryField { kKey = 1, kValue = 2 };
enum GraphField { kNode = 1, kGraphName = 2, kInitializer = 5, kGraphInput = 11, kGraphOutput = 12 };
enum NodeField { kNodeInput = 1, kNodeOutput = 2, kNodeName = 3, kOpType = 4, kAttribute = 5 };
enum AttributeField { kAttributeName = 1, kInteger = 3, kAttributeType = 20 };
enum TensorField { kDims = 1, kDataType = 2, kTensorName = 8, kRawData = 9 };
enum ValueInfoField { kValueName = 1, kType = 2 };
enum TypeField { kTensorType = 1 };
enum TensorTypeField { kElementType = 1, kShape = 2 };
enum ShapeField { kDim = 1 };
enum DimensionField { kDimValue = 1, kDimParam = 2 };
constexpr int kFloat = 1, kIntegerAttribute = 2;

// Old enough for runtimes from 2021 on; these operators have not changed since.
constexpr int kIr = 7, kOpset = 13;

void add_node(pbf_writer& graph, std::string_view type, const std::vector<std::string>& inputs,
              const std::string& output) {
  pbf_writer node(graph, kNode);
  for (const std::string& input : inputs) node.add_string(kNodeInput, input);
  node.add_string(kNodeOutput, output);
  node.add_string(kNodeName, output);
  node.add_string(kOpType, type.data(), type.size());
  if (type == "Gemm") {
    pbf_writer transposed(node, kAttribute);  // Weights are [outputs, inputs].
    transposed.add_string(kAttributeName, "transB");
    transposed.add_int64(kInteger, 1);
    transposed.add_enum(kAttributeType, kIntegerAttribute);
  }
}

void add_initializer(pbf_writer& graph, const std::string& prefix, const NamedTensor& tensor) {
  pbf_writer fields(graph, kInitializer);
  for (const int size : tensor.dimensions) fields.add_int64(kDims, size);
  fields.add_int32(kDataType, kFloat);
  fields.add_string(kTensorName, prefix + tensor.name);
  fields.add_bytes(kRawData, tensor.bytes().data(), tensor.bytes().size());
}

void add_batch_of(pbf_writer& graph, GraphField field, const char* name, int columns) {
  pbf_writer value(graph, field);
  value.add_string(kValueName, name);
  pbf_writer type(value, kType);
  pbf_writer tensor(type, kTensorType);
  tensor.add_int32(kElementType, kFloat);
  pbf_writer shape(tensor, kShape);
  pbf_writer(shape, kDim).add_string(kDimParam, "batch");
  pbf_writer(shape, kDim).add_int64(kDimValue, columns);
}

void add_member(pbf_writer& graph, const Model& model, std::size_t member, const std::string& output) {
  const std::string prefix = member == 0 ? "" : fmt::format("member{}.", member);
  const std::vector<float> weights = fold_scaling(model, member);
  const std::vector<NamedTensor> tensors = tensors_of(model.shape, weights);
  for (const NamedTensor& tensor : tensors) add_initializer(graph, prefix, tensor);
  const std::size_t layers = tensors.size() / 2;
  std::string value = "input";
  for (std::size_t layer = 1; layer <= layers; ++layer) {
    const std::string sum = layer == layers ? output : fmt::format("{}fc{}", prefix, layer);
    add_node(graph, "Gemm", {value, prefix + tensors[2 * layer - 2].name, prefix + tensors[2 * layer - 1].name}, sum);
    if (layer == layers) break;
    value = fmt::format("{}relu{}", prefix, layer);
    add_node(graph, "Relu", {sum}, value);
  }
}

void add_graph(pbf_writer& file, const Model& model) {
  pbf_writer graph(file, kGraph);
  graph.add_string(kGraphName, "mlptrain");
  std::vector<std::string> outputs;
  for (std::size_t member = 0; member < model.members.size(); ++member) {
    outputs.push_back(model.members.size() == 1 ? "output" : fmt::format("output{}", member));
    add_member(graph, model, member, outputs.back());
  }
  if (outputs.size() > 1) add_node(graph, "Mean", outputs, "output");
  add_batch_of(graph, kGraphInput, "input", model.shape.inputs);
  add_batch_of(graph, kGraphOutput, "output", model.shape.outputs);
}

}  // namespace

std::string encode_onnx(const Model& model, const Metadata& metadata) {
  if (model.members.size() * model.shape.parameter_count() * sizeof(float) > INT_MAX - (1U << 26)) {
    throw InputError("this model does not fit ONNX's limit of 2 GiB for a file");
  }
  std::string bytes;
  pbf_writer file(bytes);
  file.add_int64(kIrVersion, kIr);
  file.add_string(kProducerName, "mlptrain");
  file.add_string(kProducerVersion, MLPTRAIN_VERSION);
  add_graph(file, model);
  pbf_writer(file, kOpsetImport).add_int64(kOpsetVersion, kOpset);
  for (const auto& [key, value] : metadata) {
    pbf_writer entry(file, kMetadataProps);
    entry.add_string(kKey, key);
    entry.add_string(kValue, value);
  }
  return bytes;
}

}  // namespace mlptrain
