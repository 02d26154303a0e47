#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace mlptrain {

// Overrides for what the reader would otherwise work out from the file.
struct ReadOptions {
  std::string delimiter;
  std::string decimal;
  std::optional<std::int64_t> header_row;  // The header's line, from 1; 0: there is none.
  std::vector<std::string> na;
  std::string encoding = "UTF-8";  // For a model, empty means that of its training file.
  bool strict = false;
  std::vector<std::string> names = {};  // For all columns, instead of any header.
};

}  // namespace mlptrain
