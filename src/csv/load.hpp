// The whole way from files to a training set.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "csv/read_options.hpp"
#include "data/schema.hpp"
#include "data/training_set.hpp"

namespace mlptrain {

struct DataOptions {
  std::string path;       // "-" is standard input.
  std::string test_path;  // If given, its rows are the test rows, and test_fraction is not used.
  std::vector<std::string> targets, features, ignore;
  ReadOptions read;
  SplitOptions split;
  std::vector<std::string> include = {};
  bool exact_levels = false;
  // Of a run or a sweep that is being continued. Version 0.1.0's choice of columns is tried if today's gives another.
  std::optional<std::uint64_t> stored_fingerprint = {};
};

// The columns of options.path that the options choose, or those of a file that a model uses. Both throw InputError.
TrainingTable read_chosen_columns(const DataOptions& options, int threads);
TrainingTable read_model_columns(const std::string& path, const ReadOptions& options, const Schema& schema,
                                 int threads);

// With `fixed`, takes the columns and their scaling from it instead of from the training rows. The result is the same
// for any number of threads. Throws InputError.
TrainingSet load_training_set(const DataOptions& options, const Schema* fixed = nullptr, int threads = 1);

}  // namespace mlptrain
