// The whole way from files to a training set.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "csv/key_columns.hpp"
#include "csv/read_options.hpp"
#include "features/schema.hpp"
#include "features/training_set.hpp"

namespace mlptrain {

struct DataOptions {
  std::vector<std::string> paths;  // Files and folders; "-" is standard input.
  // If given, their rows are the test and the validation rows, and the split's share is not used.
  std::vector<std::string> test_paths, val_paths;
  std::vector<std::string> targets, features, ignore;
  ReadOptions read;
  SplitOptions split;
  std::vector<std::string> include = {};
  bool exact_levels = false;
  KeyOptions keys = {};
  HistoryOptions history = {};
  // Of a run or a sweep that is being continued. Version 0.1.0's choice of columns is tried if today's gives another.
  std::optional<std::uint64_t> stored_fingerprint = {};
};

// With `fixed`, takes the columns and their scaling from it instead of from the training rows. The result is the same
// for any number of threads. Throws InputError.
TrainingSet load_training_set(const DataOptions& options, const Schema* fixed = nullptr, int threads = 1);

std::vector<std::string> all_paths(const DataOptions& options);

}  // namespace mlptrain
