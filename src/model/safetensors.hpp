// The safetensors format: a header length, a JSON header, then the raw values. Only F32 and F64 tensors are known.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <istream>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace mlptrain {

using TensorShape = std::vector<std::uint64_t>;
using TensorMetadata = std::map<std::string, std::string>;

struct TensorInfo {
  std::string name;
  TensorShape shape;
  std::size_t value_bytes = sizeof(float);
};

// Returns the bytes that open a file. The tensors' values must follow them in the order given.
std::string safetensors_header(const std::vector<TensorInfo>& tensors, const TensorMetadata& metadata);

template <class Values>
std::string_view bytes_of(const Values& values) {
  return {reinterpret_cast<const char*>(values.data()), std::span(values).size_bytes()};
}

// Extends a CRC-32 over further bytes. Start from 0.
std::uint32_t extend_crc32(std::uint32_t crc, std::string_view bytes);

// Holds the header, and reads a tensor when it is asked for. Every size in the file is checked against the file's own
// before memory is allocated for it. Every failure is an InputError that names the file.
class SafetensorsFile {
 public:
  static SafetensorsFile read(const std::filesystem::path& path);
  SafetensorsFile(const std::string& bytes, std::string file_name);

  [[nodiscard]] const TensorMetadata& metadata() const { return metadata_; }
  [[nodiscard]] std::size_t tensor_count() const { return entries_.size(); }
  [[nodiscard]] bool contains(const std::string& name) const { return entries_.contains(name); }

  // Throws unless the file has this tensor, with this type and shape.
  void require(const std::string& name, const TensorShape& shape, std::size_t value_bytes) const;
  [[nodiscard]] std::vector<float> floats(const std::string& name, const TensorShape& shape) const;
  [[nodiscard]] std::vector<double> doubles(const std::string& name, const TensorShape& shape) const;

  [[noreturn]] void damaged(const std::string& cause) const;

 private:
  struct Entry {
    TensorShape shape;
    std::size_t value_bytes, begin, end;  // `begin` and `end` are offsets in the file.
  };

  SafetensorsFile(std::unique_ptr<std::istream> stream, std::uint64_t size, std::string file_name);
  void read_bytes(std::uint64_t offset, void* destination, std::size_t count) const;
  void parse_header(std::string_view text, std::uint64_t size);
  template <class Value>
  std::vector<Value> values(const std::string& name, const TensorShape& shape) const;

  std::unique_ptr<std::istream> stream_;
  std::string file_name_;
  TensorMetadata metadata_;
  std::map<std::string, Entry> entries_;
};

}  // namespace mlptrain
