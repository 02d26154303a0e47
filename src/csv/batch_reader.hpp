// Reading files for a trained model.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/dataset.hpp"
#include "csv/model_reader.hpp"
#include "features/encoder.hpp"
#include "table/keys.hpp"

namespace mlptrain {

struct Batch {
  Dataset data;
  std::vector<double> actual;         // [rows, targets], where they are required.
  std::vector<std::int64_t> numbers;  // Each row's among the data rows of all files, from 1.
  std::vector<std::int32_t> groups;   // These two are empty without such a column.
  TextCells times;
  std::vector<TextCells> kept = {};
  TextCells statuses = {};  // Where they were asked for.
};

// Sets all but the statuses, from the usable rows of a table whose keys have been read. Returns those rows.
std::vector<RowIndex> fill_batch(Encoder& encoder, const Table& table, std::int64_t rows_before, Batch& batch);

// Gives every data row, in order, less those that lack a required target. It streams in bounded memory, but for a small
// state for each group. The exception is a model with history on rows that are not in time order: those come as one
// batch.
class BatchReader {
 public:
  // `schema` must outlive it. All throw InputError.
  BatchReader(const Source& source, const Schema& schema, Targets targets, int threads, bool with_statuses = false);

  // False at the end; otherwise `batch` has at least one row.
  bool next(Batch& batch);

  [[nodiscard]] std::int64_t dropped_rows() const { return encoder_.dropped_rows(); }
  [[nodiscard]] const std::vector<std::string>& group_names() const { return keys_.group_names(); }
  [[nodiscard]] const std::vector<std::string>& kept_names() const { return reader_.kept_names(); }
  [[nodiscard]] KeyColumns keys() const;  // As they were read.
  [[nodiscard]] DataNotes notes() const;  // Of the rows read so far.

 private:
  std::optional<Table> next_table();
  [[nodiscard]] bool is_in_time_order(Table first) const;

  Source source_;
  const Schema& schema_;
  int threads_;
  bool with_statuses_;
  ModelReader reader_;
  KeyReader keys_;
  Encoder encoder_;
  std::int64_t batch_rows_, rows_read_ = 0;
  DataNotes sampling_;
};

}  // namespace mlptrain
