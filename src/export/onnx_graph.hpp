// Writing an ONNX file, node by node.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "export/formats.hpp"

namespace mlptrain {

class OnnxGraph {
 public:
  enum Type { kFloat = 1, kInt64 = 7, kString = 8, kDouble = 11 };  // As in onnx.proto.
  using Attributes = std::vector<std::pair<const char*, std::int64_t>>;

  // The graph's own values and constants get names that start with `prefix`.
  explicit OnnxGraph(std::string prefix) : prefix_(std::move(prefix)) {}

  // [batch, columns], or with 0 columns, [batch].
  void add_input(const std::string& name, Type type, int columns);
  void add_output(const std::string& name, const std::string& value, int columns);

  // All of these return the name of what they add.
  std::string node(std::string_view type, const std::vector<std::string>& inputs, const Attributes& attributes = {});
  std::string index_of(const std::string& text, const std::vector<std::pair<std::string, int>>& indices, int otherwise);

  template <class Number>
  std::string constant(std::span<const Number> values, const std::vector<int>& dimensions,
                       const std::string& name = "") {
    const Type type = std::is_integral_v<Number> ? kInt64 : sizeof(Number) == sizeof(float) ? kFloat : kDouble;
    return add_constant(name, type, dimensions, {reinterpret_cast<const char*>(values.data()), values.size_bytes()});
  }
  template <class Number>
  std::string list(const std::vector<Number>& values) {
    return constant<Number>(values, {static_cast<int>(values.size())});
  }

  [[nodiscard]] std::string file(const Metadata& metadata) const;

 private:
  std::string fresh_name(std::string_view kind);
  std::string add_constant(const std::string& name, Type type, const std::vector<int>& dimensions,
                           std::string_view bytes);

  std::string prefix_, bytes_;
  int names_ = 0;
  bool uses_ml_operators_ = false;
};

}  // namespace mlptrain
