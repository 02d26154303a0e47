#include "model/safetensors.hpp"

#include <fmt/core.h>
#include <zlib.h>

#include <algorithm>
#include <bit>
#include <cerrno>
#include <cstring>
#include <fstream>
#include <functional>
#include <numeric>
#include <sstream>
#include <system_error>
#include <utility>

#include "model/json.hpp"

namespace mlptrain {
namespace {

static_assert(std::endian::native == std::endian::little, "Values are copied as they lie in memory.");

constexpr std::size_t kLengthBytes = sizeof(std::uint64_t);
constexpr std::uint64_t kMaxHeaderBytes = 100'000'000;  // The format's own limit.
constexpr const char* kMetadataKey = "__metadata__";

// The header's length, or 0 where `start` does not open a safetensors file of this size.
std::uint64_t header_length(std::string_view start, std::uint64_t file_bytes) {
  if (start.size() <= kLengthBytes || start[kLengthBytes] != '{') return 0;
  std::uint64_t length = 0;
  std::memcpy(&length, start.data(), kLengthBytes);
  return length <= kMaxHeaderBytes && length <= file_bytes - kLengthBytes ? length : 0;
}

}  // namespace

std::uint32_t extend_crc32(std::uint32_t crc, std::string_view bytes) {
  return bytes.empty() ? crc : crc32_z(crc, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size());
}

std::string safetensors_header(const std::vector<TensorInfo>& tensors, const TensorMetadata& metadata) {
  Json header = {{kMetadataKey, metadata}};
  std::size_t offset = 0;
  for (const TensorInfo& tensor : tensors) {
    const std::size_t end =
        offset + std::accumulate(tensor.shape.begin(), tensor.shape.end(), tensor.value_bytes, std::multiplies());
    const bool single = tensor.value_bytes == sizeof(float);
    header[tensor.name] = {{"dtype", single ? "F32" : "F64"}, {"shape", tensor.shape}, {"data_offsets", {offset, end}}};
    offset = end;
  }
  std::string text = dump_json(header);
  text.append(-text.size() % 8, ' ');  // Aligns the values.
  const std::uint64_t length = text.size();
  return std::string(reinterpret_cast<const char*>(&length), kLengthBytes) + text;
}

SafetensorsFile SafetensorsFile::read(const std::filesystem::path& path) {
  std::error_code failure;
  const std::uint64_t size = std::filesystem::file_size(path, failure);
  if (failure) throw InputError(fmt::format("cannot read {}: {}", path.string(), failure.message()));
  return {std::make_unique<std::ifstream>(path, std::ios::binary), size, path.string()};
}

SafetensorsFile::SafetensorsFile(const std::string& bytes, std::string file_name)
    : SafetensorsFile(std::make_unique<std::istringstream>(bytes), bytes.size(), std::move(file_name)) {}

SafetensorsFile::SafetensorsFile(std::unique_ptr<std::istream> stream, std::uint64_t size, std::string file_name)
    : stream_(std::move(stream)), file_name_(std::move(file_name)) {
  std::string text(std::min<std::uint64_t>(size, kLengthBytes + 1), '\0');
  read_bytes(0, text.data(), text.size());
  text.resize(header_length(text, size));
  if (text.empty()) throw InputError(fmt::format("{} is not a safetensors file, or is cut short", file_name_));
  read_bytes(kLengthBytes, text.data(), text.size());
  try {
    parse_header(text, size);
  } catch (const InputError& error) {
    damaged(error.what());
  } catch (const Json::exception&) {
    damaged("its header lacks a field, or has one of the wrong type");
  }
}

void SafetensorsFile::read_bytes(std::uint64_t offset, void* destination, std::size_t count) const {
  stream_->seekg(static_cast<std::streamoff>(offset));
  if (!stream_->read(static_cast<char*>(destination), static_cast<std::streamsize>(count))) {
    throw InputError(fmt::format("cannot read {}: {}", file_name_, std::generic_category().message(errno)));
  }
}

void SafetensorsFile::parse_header(std::string_view text, std::uint64_t size) {
  const std::size_t start = kLengthBytes + text.size();
  const Json header = parse_json(text);
  std::vector<std::pair<std::size_t, std::size_t>> extents;
  for (const auto& [name, field] : header.get_ref<const Json::object_t&>()) {
    if (name == kMetadataKey) {
      metadata_ = field.get<TensorMetadata>();
      continue;
    }
    const auto type = field.at("dtype").get<std::string>();
    if (type != "F32" && type != "F64") throw InputError(fmt::format("tensor {} is neither F32 nor F64", name));
    const Json::array_t& offsets = json_list(field, "data_offsets");
    if (offsets.size() != 2) throw InputError(fmt::format("tensor {} has no place in the file", name));
    const std::uint64_t end = json_count(offsets[1], 0, UINT64_MAX, "an offset");
    if (end > size - start) throw InputError(fmt::format("it is cut short before the end of {}", name));
    const std::uint64_t begin = json_count(offsets[0], 0, end, "an offset");
    Entry entry = {{}, type == "F32" ? sizeof(float) : sizeof(double), start + begin, start + end};
    std::uint64_t needed = entry.value_bytes;
    bool overflow = false;
    for (const Json& extent : json_list(field, "shape")) {
      entry.shape.push_back(json_count(extent, 0, UINT64_MAX, "a tensor's shape"));
      overflow |= __builtin_mul_overflow(needed, entry.shape.back(), &needed);
    }
    if (overflow || needed != end - begin) throw InputError(fmt::format("the shape of {} does not fit its size", name));
    extents.emplace_back(entry.begin, entry.end);
    entries_.emplace(name, std::move(entry));
  }
  // Overlapping tensors would let a small file claim any amount of memory.
  std::ranges::sort(extents);
  std::size_t covered = start;
  for (const auto& [begin, end] : extents) {
    if (begin != covered) throw InputError("its tensors overlap or leave a gap");
    covered = end;
  }
  if (covered != size) throw InputError("it has bytes after its last tensor");
}

void SafetensorsFile::require(const std::string& name, const TensorShape& shape, std::size_t value_bytes) const {
  const auto found = entries_.find(name);
  if (found == entries_.end()) damaged(fmt::format("it has no tensor {}", name));
  if (found->second.value_bytes != value_bytes || found->second.shape != shape) {
    damaged(fmt::format("tensor {} has the wrong type or shape", name));
  }
}

template <class Value>
std::vector<Value> SafetensorsFile::values(const std::string& name, const TensorShape& shape) const {
  require(name, shape, sizeof(Value));
  const Entry& entry = entries_.at(name);
  std::vector<Value> result((entry.end - entry.begin) / sizeof(Value));
  read_bytes(entry.begin, result.data(), entry.end - entry.begin);
  return result;
}

std::vector<float> SafetensorsFile::floats(const std::string& name, const TensorShape& shape) const {
  return values<float>(name, shape);
}

std::vector<double> SafetensorsFile::doubles(const std::string& name, const TensorShape& shape) const {
  return values<double>(name, shape);
}

void SafetensorsFile::damaged(const std::string& cause) const {
  throw InputError(fmt::format("{} is damaged: {}", file_name_, cause));
}

}  // namespace mlptrain
