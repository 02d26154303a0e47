// Reading a file for a trained model.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "core/dataset.hpp"
#include "csv/read_options.hpp"
#include "csv/table_reader.hpp"
#include "data/encoder.hpp"
#include "data/notes.hpp"
#include "data/schema.hpp"

namespace mlptrain {

enum class Targets { kIgnored, kRequired };

// A reader that has selected the schema's features and then perhaps its targets, as an Encoder takes them.
std::unique_ptr<TableReader> open_for_schema(const std::string& path, ReadOptions options, const Schema& schema,
                                             Targets targets, int threads);

struct Batch {
  Dataset data;
  std::vector<double> actual;         // [rows, targets], where they are required.
  std::vector<std::int64_t> numbers;  // Each row's among the data rows, from 1.
};

// Streams a file in bounded memory. It gives every data row, in order, less those that lack a required target.
class BatchReader {
 public:
  // `schema` must outlive it. All throw InputError.
  BatchReader(const std::string& path, const ReadOptions& options, const Schema& schema, Targets targets, int threads);

  // False at the file's end; otherwise `batch` has at least one row.
  bool next(Batch& batch);

  [[nodiscard]] std::int64_t dropped_rows() const { return encoder_.dropped_rows(); }
  [[nodiscard]] DataNotes notes() const;  // Of the rows read so far.

 private:
  std::unique_ptr<TableReader> reader_;
  Encoder encoder_;
  std::int64_t batch_rows_;
};

}  // namespace mlptrain
