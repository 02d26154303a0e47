// Parquet files and workbooks, which only the command that the Python package installs can read.
#pragma once

#include <string>

namespace mlptrain {

// Whether the file is of such a kind, and that package has started this program.
bool can_convert(const std::string& path);

// A descriptor of the table as CSV in UTF-8, which is in memory. Throws InputError.
int convert_to_csv(const std::string& path);

}  // namespace mlptrain
