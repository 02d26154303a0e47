// Writes a Graph as the protocol buffer that an ONNX file is.
#include <algorithm>
#include <protozero/pbf_writer.hpp>

#include "export/formats.hpp"

namespace mlptrain {
namespace {

using protozero::pbf_writer;

// Field numbers, from onnx.proto.
enum ProducerField { kProducerName = 2, kProducerVersion = 3 };
enum ModelField { kIrVersion = 1, kGraph = 7, kOpsetImport = 8, kMetadataProps = 14 };
enum OpsetField { kDomain = 1, kOpsetVersion = 2 };
enum EntryField { kKey = 1, kValue = 2 };
enum GraphField { kNode = 1, kGraphName = 2, kInitializer = 5, kGraphInput = 11, kGraphOutput = 12 };
enum NodeField { kNodeInput = 1, kNodeOutput = 2, kNodeName = 3, kOpType = 4, kAttribute = 5, kNodeDomain = 7 };
enum AttributeField { kAttributeName = 1, kInteger = 3, kIntegers = 8, kStrings = 9, kAttributeType = 20 };
enum TensorField { kDims = 1, kDataType = 2, kTensorName = 8, kRawData = 9 };
enum ValueInfoField { kValueName = 1, kType = 2 };
enum TypeField { kTensorType = 1 };
enum TensorTypeField { kElementType = 1, kShape = 2 };
enum ShapeField { kDim = 1 };
enum DimensionField { kDimValue = 1, kDimParam = 2 };
enum AttributeType { kIntegerAttribute = 2, kIntegersAttribute = 7, kStringsAttribute = 8 };

// These versions are old enough for runtimes from 2021 on; the operators have not changed since.
constexpr int kIr = 7, kOpset = 13, kMlOpset = 2;
constexpr const char* kMlDomain = "ai.onnx.ml";

void write_node(pbf_writer fields, const Graph::Node& node) {
  const auto attribute = [&](const std::string& name, AttributeType type) {
    pbf_writer own(fields, kAttribute);
    own.add_string(kAttributeName, name);
    own.add_enum(kAttributeType, type);
    return own;
  };
  for (const std::string& input : node.inputs) fields.add_string(kNodeInput, input);
  fields.add_string(kNodeOutput, node.output);
  fields.add_string(kNodeName, node.output);
  fields.add_string(kOpType, node.type);
  for (const auto& [name, value] : node.attributes) attribute(name, kIntegerAttribute).add_int64(kInteger, value);
  if (node.labels.empty()) return;
  fields.add_string(kNodeDomain, kMlDomain);
  for (pbf_writer keys = attribute("keys_strings", kStringsAttribute); const auto& [text, number] : node.labels)
    keys.add_string(kStrings, text);
  for (pbf_writer values = attribute("values_int64s", kIntegersAttribute); const auto& [text, number] : node.labels)
    values.add_int64(kIntegers, number);
}

void write_batch(pbf_writer fields, const Graph::Tensor& batch) {
  fields.add_string(kValueName, batch.name);
  pbf_writer type(fields, kType), tensor(type, kTensorType);
  tensor.add_int32(kElementType, batch.type);
  pbf_writer shape(tensor, kShape);
  pbf_writer(shape, kDim).add_string(kDimParam, "batch");
  for (const int size : batch.dimensions) pbf_writer(shape, kDim).add_int64(kDimValue, size);
}

void write_graph(pbf_writer fields, const Graph& graph, const Graph::Tensor& output) {
  fields.add_string(kGraphName, "mlptrain");
  for (const Graph::Tensor& input : graph.inputs) write_batch({fields, kGraphInput}, input);
  write_batch({fields, kGraphOutput}, output);
  for (const Graph::Node& node : graph.nodes) write_node({fields, kNode}, node);
  for (const auto& [name, type, dimensions, bytes] : graph.constants) {
    pbf_writer constant(fields, kInitializer);
    for (const int size : dimensions) constant.add_int64(kDims, size);
    constant.add_int32(kDataType, type);
    constant.add_string(kTensorName, name);
    constant.add_bytes(kRawData, bytes);
  }
}

}  // namespace

std::string onnx_file(const Graph& graph, const Metadata& metadata) {
  std::string bytes;
  pbf_writer model(bytes);
  model.add_int64(kIrVersion, kIr);
  model.add_string(kProducerName, "mlptrain");
  model.add_string(kProducerVersion, MLPTRAIN_VERSION);
  write_graph({model, kGraph}, graph, graph.output);
  pbf_writer(model, kOpsetImport).add_int64(kOpsetVersion, kOpset);
  if (std::ranges::any_of(graph.nodes, [](const Graph::Node& node) { return !node.labels.empty(); })) {
    pbf_writer opset(model, kOpsetImport);
    opset.add_string(kDomain, kMlDomain);
    opset.add_int64(kOpsetVersion, kMlOpset);
  }
  for (const auto& [key, value] : metadata) {
    pbf_writer entry(model, kMetadataProps);
    entry.add_string(kKey, key);
    entry.add_string(kValue, value);
  }
  return bytes;
}

}  // namespace mlptrain
