#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "core/dataset.hpp"
#include "data/notes.hpp"
#include "data/schema.hpp"
#include "data/schema_fit.hpp"
#include "data/table.hpp"

namespace mlptrain {

enum class SplitKind { kRandom, kTail };

struct SplitOptions {
  double test_fraction = 0.2;
  double val_fraction = 0;  // Of the rows that are left for training.
  SplitKind kind = SplitKind::kRandom;
  std::uint64_t seed = 0;
  bool standardize = true;
  bool validated_later = false;  // On folds of the training rows.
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

// A table of possible features and then the targets, and what is known of it.
struct TrainingTable {
  Table table;
  SchemaOptions columns;
  std::vector<std::string> ignored = {};  // "Num (--ignore)"
  DataNotes notes = {};
};

struct TrainingSetOptions {
  SplitOptions split;
  const Schema* fixed = nullptr;  // Gives the columns and their scaling, instead of the training rows.
  std::vector<std::string> na = {};
  bool strict = false;
  // If set, gives the test rows: a table of this schema's features and targets. split.test_fraction is then not used.
  std::function<TrainingTable(const Schema&)> test_table = {};
};

// Types the columns, splits the rows and encodes them. Throws InputError.
TrainingSet make_training_set(TrainingTable source, const TrainingSetOptions& options);

}  // namespace mlptrain
