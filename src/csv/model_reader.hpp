// Reading a model's columns from one file after another.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "csv/files.hpp"
#include "csv/key_columns.hpp"
#include "csv/table_reader.hpp"

namespace mlptrain {

enum class Targets { kIgnored, kRequired };

struct Source {
  std::vector<std::string> paths;  // Files and folders.
  ReadOptions read;
  KeyOptions keys = {};
  bool finds_time = false;             // Where the model remembers no time column, looks for one. It needs the targets.
  std::vector<std::string> keep = {};  // Names or patterns of columns for Table::kept.
};

// Its tables hold the schema's features, then perhaps its targets, and group and time cells. With targets ignored, it
// takes those cells only where the inputs depend on them. Everything throws InputError.
class ModelReader {
 public:
  ModelReader(const Source& source, Schema schema, Targets targets, int threads);

  // Up to so many rows, of one file; none at the end of the last. Its first_row counts within that file.
  std::optional<Table> next(std::int64_t rows);
  Table read_rest(std::optional<Table> start = {});  // As one table.

  [[nodiscard]] bool finished() const { return reader_->finished() && opened_ == files_.size(); }
  [[nodiscard]] const std::vector<InputFile>& files() const { return files_; }
  [[nodiscard]] const KeyColumns& keys() const { return schema_.keys; }
  [[nodiscard]] const std::vector<std::string>& kept_names() const { return kept_names_; }  // From the first file.
  [[nodiscard]] DataNotes notes() const;

 private:
  void open_next();
  void select_keys(const InputFile& file);

  Source source_;
  Schema schema_;
  Targets targets_;
  int threads_;
  std::vector<InputFile> files_;
  std::size_t opened_ = 0;
  std::unique_ptr<TableReader> reader_;
  std::vector<std::string> kept_names_;
  FileNotes closed_;
  std::vector<std::string> without_group_, without_time_;  // Files.
};

}  // namespace mlptrain
