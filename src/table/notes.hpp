#pragma once

#include <string>
#include <vector>

namespace mlptrain {

// Sentences about the data that was read, for the terminal and the report. They hold users' text, unescaped.
struct DataNotes {
  std::vector<std::string> facts;
  std::vector<std::string> warnings;
};

}  // namespace mlptrain
