// Several files as one table.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "table/notes.hpp"

namespace mlptrain {

struct InputFile {
  std::string path;   // "-" is standard input.
  std::string label;  // Its name; or its path, where another has the same name.
};

// A folder stands for its tables, in the order of their names. Throws InputError for one that has none, and for a file
// that comes twice.
std::vector<InputFile> list_files(const std::vector<std::string>& paths);

bool can_be_read_twice(const std::vector<InputFile>& files);
std::string describe_files(const std::vector<std::string>& paths);  // "a.csv", "a.csv and 2 more"

// Gathers the notes of each file's reader, and keeps those of many files short.
class FileNotes {
 public:
  void add(const std::string& file, std::int64_t rows, DataNotes notes);
  [[nodiscard]] DataNotes notes(const std::string& source) const;

 private:
  std::int64_t files_ = 0, rows_ = 0;
  DataNotes all_;                     // As their readers gave them.
  std::vector<std::string> skipped_;  // Each file's facts, but for the first.
};

}  // namespace mlptrain
