#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace mlptrain {

// Overrides for what the reader would otherwise work out from the file.
struct ReadOptions {
  std::string delimiter = {};
  std::string decimal = {};
  std::optional<std::int64_t> header_row = {};  // The header's line, from 1, or 0 if the file has none.
  std::string encoding = {};                    // Empty means that of the model's training file, or else UTF-8.
  std::vector<std::string> names = {};          // Names for all columns, which replace any header.
};

}  // namespace mlptrain
