// An ONNX graph as plain data. Transforms and export/onnx.cpp add to it, and export/onnx_file.cpp writes it.
#pragma once

#include <map>
#include <span>

#include "features/schema.hpp"

namespace mlptrain {

// Each function returns the name of the value that it adds.
struct Graph {
  enum Type { kFloat = 1, kInt64 = 7, kString = 8, kDouble = 11 };  // As in onnx.proto.
  struct Tensor {
    std::string name;
    Type type;
    std::vector<int> dimensions = {};  // For an input or the output, those after the batch's.
    std::string bytes = {};
  };
  struct Node {
    std::string type;
    std::vector<std::string> inputs;
    std::map<std::string, int> attributes = {};
    std::map<std::string, int> labels = {};  // For a LabelEncoder, the number that each text becomes.
    std::string output = {};
  };

  std::string prefix;  // Starts the name of every node and constant.
  std::vector<Tensor> inputs = {}, constants = {};
  std::vector<Node> nodes = {};
  Tensor output = {"", kFloat};

  std::string input(const std::string& name, Type type) { return inputs.emplace_back(Tensor{name, type}).name; }

  std::string add(Node node) {
    node.output = prefix + node.type + "_" + std::to_string(nodes.size());
    return nodes.emplace_back(std::move(node)).output;
  }

  template <class Number>
  std::string constant(std::span<const Number> values, const std::vector<int>& dimensions, std::string name = "") {
    const Type type = std::is_integral_v<Number> ? kInt64 : sizeof(Number) == sizeof(float) ? kFloat : kDouble;
    name = prefix + (name.empty() ? "constant_" + std::to_string(constants.size()) : name);
    constants.push_back({name, type, dimensions, {reinterpret_cast<const char*>(values.data()), values.size_bytes()}});
    return name;
  }
  template <class Number>
  std::string list(const std::vector<Number>& values) {
    return constant<Number>(values, {static_cast<int>(values.size())});
  }

  // Takes float64 [batch] to float32 [batch, 1], with the arithmetic of `predict`.
  std::string scaled(const std::string& value, const Scaling& how) {
    const std::string centred = add({"Sub", {value, list<double>({how.offset})}});
    const std::string cast = add({"Cast", {add({"Div", {centred, list<double>({how.scale})}})}, {{"to", kFloat}}});
    return add({"Unsqueeze", {cast, list<std::int64_t>({1})}});
  }
};

}  // namespace mlptrain
