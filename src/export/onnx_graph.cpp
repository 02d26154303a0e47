#include "export/onnx_graph.hpp"

#include <fmt/core.h>

#include <protozero/pbf_writer.hpp>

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

// Old enough for runtimes from 2021 on; these operators have not changed since.
constexpr int kIr = 7, kOpset = 13, kMlOpset = 2;
constexpr const char* kMlDomain = "ai.onnx.ml";

void describe_node(pbf_writer& node, std::string_view type, const std::vector<std::string>& inputs,
                   const std::string& output, const OnnxGraph::Attributes& attributes) {
  for (const std::string& input : inputs) node.add_string(kNodeInput, input);
  node.add_string(kNodeOutput, output);
  node.add_string(kNodeName, output);
  node.add_string(kOpType, type.data(), type.size());
  for (const auto& [name, value] : attributes) {
    pbf_writer attribute(node, kAttribute);
    attribute.add_string(kAttributeName, name);
    attribute.add_int64(kInteger, value);
    attribute.add_enum(kAttributeType, kIntegerAttribute);
  }
}

void add_batch_of(pbf_writer& graph, GraphField field, const std::string& name, int element_type, int columns) {
  pbf_writer value(graph, field);
  value.add_string(kValueName, name);
  pbf_writer type(value, kType);
  pbf_writer tensor(type, kTensorType);
  tensor.add_int32(kElementType, element_type);
  pbf_writer shape(tensor, kShape);
  pbf_writer(shape, kDim).add_string(kDimParam, "batch");
  if (columns > 0) pbf_writer(shape, kDim).add_int64(kDimValue, columns);
}

}  // namespace

std::string OnnxGraph::fresh_name(std::string_view kind) { return fmt::format("{}{}_{}", prefix_, kind, ++names_); }

void OnnxGraph::add_input(const std::string& name, Type type, int columns) {
  pbf_writer graph(bytes_);
  add_batch_of(graph, kGraphInput, name, type, columns);
}

void OnnxGraph::add_output(const std::string& name, const std::string& value, int columns) {
  pbf_writer graph(bytes_);
  add_batch_of(graph, kGraphOutput, name, kFloat, columns);
  pbf_writer identity(graph, kNode);
  describe_node(identity, "Identity", {value}, name, {});
}

std::string OnnxGraph::node(std::string_view type, const std::vector<std::string>& inputs,
                            const Attributes& attributes) {
  std::string output = fresh_name(type);
  pbf_writer graph(bytes_), fields(graph, kNode);
  describe_node(fields, type, inputs, output, attributes);
  return output;
}

std::string OnnxGraph::index_of(const std::string& text, const std::vector<std::pair<std::string, int>>& indices,
                                int otherwise) {
  uses_ml_operators_ = true;
  std::string output = fresh_name("LabelEncoder");
  pbf_writer graph(bytes_), fields(graph, kNode);
  describe_node(fields, "LabelEncoder", {text}, output, {{"default_int64", otherwise}});
  fields.add_string(kNodeDomain, kMlDomain);
  for (const bool keys : {true, false}) {
    pbf_writer attribute(fields, kAttribute);
    attribute.add_string(kAttributeName, keys ? "keys_strings" : "values_int64s");
    attribute.add_enum(kAttributeType, keys ? kStringsAttribute : kIntegersAttribute);
    for (const auto& [key, index] : indices)
      keys ? attribute.add_string(kStrings, key) : attribute.add_int64(kIntegers, index);
  }
  return output;
}

std::string OnnxGraph::add_constant(const std::string& name, Type type, const std::vector<int>& dimensions,
                                    std::string_view bytes) {
  std::string own = name.empty() ? fresh_name("constant") : prefix_ + name;
  pbf_writer graph(bytes_), fields(graph, kInitializer);
  for (const int size : dimensions) fields.add_int64(kDims, size);
  fields.add_int32(kDataType, type);
  fields.add_string(kTensorName, own);
  fields.add_bytes(kRawData, bytes.data(), bytes.size());
  return own;
}

std::string OnnxGraph::file(const Metadata& metadata) const {
  std::string graph = bytes_, bytes;
  pbf_writer{graph}.add_string(kGraphName, "mlptrain");
  pbf_writer model(bytes);
  model.add_int64(kIrVersion, kIr);
  model.add_string(kProducerName, "mlptrain");
  model.add_string(kProducerVersion, MLPTRAIN_VERSION);
  model.add_message(kGraph, graph);
  pbf_writer(model, kOpsetImport).add_int64(kOpsetVersion, kOpset);
  if (uses_ml_operators_) {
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
