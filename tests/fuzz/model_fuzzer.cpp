#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string>

#include "data/reader_checks.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* bytes, std::size_t size) {
  std::string file(reinterpret_cast<const char*>(bytes), size);
  mlptrain::check_model_bytes(file);

  // Most changes stop at the header's length or at the checksum. Mending those lets them reach the fields behind.
  const std::size_t end = file.find("]}}");
  if (end == std::string::npos || end < sizeof(std::uint64_t)) return 0;
  const std::uint64_t length = std::min(file.find_first_not_of(' ', end + 3), size) - sizeof(length);
  std::memcpy(file.data(), &length, sizeof(length));
  if (const std::size_t key = file.find("crc32"); key != std::string::npos) file[key] = '_';
  mlptrain::check_model_bytes(file);
  return 0;
}
