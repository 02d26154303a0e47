// Parquet files and workbooks, which only the command that the Python package installs can read.
#pragma once

#include <memory>
#include <string>

#include "csv/read_options.hpp"
#include "features/sources.hpp"

namespace mlptrain {

// Whether the file is of such a kind, and that package has started this program.
bool is_typed_file(const std::string& path);

// Python decodes the file into the same columns as it does a data frame. Throws InputError.
std::unique_ptr<TableSource> open_typed_file(const std::string& path, const ReadOptions& options,
                                             const Expectation& expected);

}  // namespace mlptrain
