// Reading several files as one table.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "table/notes.hpp"

namespace mlptrain {

struct InputFile {
  std::string path;   // "-" is standard input.
  std::string label;  // The file's name, or its path if another file has the same name.
};

// Replaces each folder by the tables in it, sorted by name. Throws InputError for a folder without tables, and for a
// file that is given twice.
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
  DataNotes all_;                     // The first file's facts, and every file's warnings.
  std::vector<std::string> skipped_;  // What each file skipped: all its facts after the first.
};

}  // namespace mlptrain
