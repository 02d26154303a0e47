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
  std::string encoding = "UTF-8";
  bool strict = false;
};

}  // namespace mlptrain
