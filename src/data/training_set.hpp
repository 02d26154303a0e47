#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/dataset.hpp"
#include "data/schema.hpp"

namespace mlptrain {

// Overrides for what the reader would otherwise work out from the file.
struct ReadOptions {
  std::string delimiter;
  std::string decimal;
  std::optional<std::int64_t> header_row;  // The header's line, from 1; 0: there is none.
  std::vector<std::string> na;
  std::string encoding = "UTF-8";
  bool strict = false;
};

enum class SplitKind { kRandom, kTail };

struct SplitOptions {
  double test_fraction = 0.2;
  double val_fraction = 0;  // Of the rows that are left for training.
  SplitKind kind = SplitKind::kRandom;
  std::uint64_t seed = 0;
  bool standardize = true;
};

struct DataOptions {
  std::string path;       // "-" is standard input.
  std::string test_path;  // If given, its rows are the test rows, and test_fraction is not used.
  std::vector<std::string> targets, features, ignore;
  ReadOptions read;
  SplitOptions split;
};

// What was read, in finished sentences for the terminal and the report. They hold users' text, unescaped.
struct DataNotes {
  std::vector<std::string> facts;
  std::vector<std::string> warnings;
};

struct TrainingSet {
  Schema schema;
  Dataset data;
  RowList train, val, test;               // Each in the file's order, and never null.
  std::vector<double> actual;             // [rows, targets], as read.
  std::vector<std::int32_t> source_rows;  // Each row's number among its file's data rows, from 1.
  std::int64_t dropped_rows = 0;
  std::uint64_t fingerprint = 0;  // Of the values read; other data gives another.
  DataNotes notes;
};

// With `fixed`, takes the columns and their scaling from it instead of from the training rows. Throws InputError.
TrainingSet load_training_set(const DataOptions& options, const Schema* fixed = nullptr);

// The same for numbers in memory: x is [rows, feature names] and y is [rows, target names].
TrainingSet make_training_set(std::span<const double> x, std::span<const double> y,
                              const std::vector<std::string>& feature_names,
                              const std::vector<std::string>& target_names, const SplitOptions& options);

}  // namespace mlptrain
