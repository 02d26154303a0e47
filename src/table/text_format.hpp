#pragma once

#include <string>
#include <vector>

namespace mlptrain {

inline constexpr char kUnknownMark = '0';  // No number has a digit where its mark would be.

// How a table was written as text. A model keeps its training file's, to read new files the same way.
struct TextFormat {
  char delimiter = ',';
  char decimal_mark = kUnknownMark;  // Also where the columns differ.
  std::string encoding = "UTF-8";
  std::vector<std::string> columns = {};  // The names of all columns, if they did not come from a header.
  std::vector<std::string> header = {};   // The header that those replaced, if there was one.
  std::vector<std::string> layout = {};   // The names of all columns in a header. A model omits its usual_layout.

  bool operator==(const TextFormat&) const = default;
};

}  // namespace mlptrain
