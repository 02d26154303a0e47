// Reading several files as one table.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "csv/read_options.hpp"
#include "features/sources.hpp"

namespace mlptrain {

struct InputFile {
  std::string path;      // "-" is standard input.
  std::string label;     // The file's name, or its path if another file has the same name.
  std::size_t named_by;  // Which of the paths is the file, or its folder.
};

// Replaces each folder by the tables in it, sorted by name, with run10 after run9. Throws InputError for a folder
// without tables, and for a file that is given twice.
std::vector<InputFile> list_files(const std::vector<std::string>& paths);

bool can_be_read_twice(const std::vector<InputFile>& files);
std::string describe_files(const std::vector<std::string>& paths);  // "a.csv", "a.csv and 2 more"

// The tables in these files and folders. Throws as list_files does.
Sources file_sources(const std::vector<std::string>& paths, const ReadOptions& options, int threads);

}  // namespace mlptrain
