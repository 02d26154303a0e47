#pragma once

#include <string>
#include <vector>

namespace mlptrain {

inline constexpr char kUnknownMark = '0';  // A digit, which can never be a decimal mark.

// How a table was written as text. A model keeps its training file's, to read new files the same way.
struct TextFormat {
  char delimiter = ',';
  char decimal_mark = kUnknownMark;  // kUnknownMark also where the columns use different marks.
  std::string encoding = "UTF-8";
  std::vector<std::string> columns = {};  // The names of all columns, if they did not come from a header.
  std::vector<std::string> header = {};   // The header that `columns` replaced, if there was one.
  std::vector<std::string> layout = {};   // The header's names. A model omits them if they are its usual_layout.

  bool operator==(const TextFormat&) const = default;
};

}  // namespace mlptrain
