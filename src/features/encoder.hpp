// Encoding: from a table's cells to the numbers that a network sees. Training and prediction share it.
#pragma once

#include "features/pipeline.hpp"
#include "table/notes.hpp"

namespace mlptrain {

// For each row, 1 where its status is not "ok". Such a row gets no prediction interval.
using RowMarks = std::vector<std::uint8_t>;

// The tables that it is given hold the schema's features, in order, and then perhaps its targets. Their keys have been
// read.
class Encoder {
 public:
  // `schema` must outlive it. With `in_parts`, each table's history goes on from the one before.
  Encoder(const Schema& schema, bool strict, int threads = 1, bool in_parts = false);

  // Refuses cells that cannot be used, and returns the rows that lack no target.
  std::vector<RowIndex> usable_rows(const Table& table);

  // Appends the rows to `data`, and their targets as read to `actual`.
  void encode(const Table& table, std::span<const RowIndex> rows, Dataset& data, std::vector<double>& actual);

  // For each of the rows, "ok", or which features were filled, unseen or out of range there.
  [[nodiscard]] TextCells statuses(const Table& table, std::span<const RowIndex> rows) const;

  [[nodiscard]] RowMarks marks(const Table& table, std::span<const RowIndex> rows) const;

  void restart_history(std::int32_t group) { pipeline_.restart(group); }

  [[nodiscard]] std::int64_t dropped_rows() const { return dropped_rows_; }
  [[nodiscard]] std::uint64_t fingerprint() const;

  // Says what was dropped and filled, and warns of what the training rows never showed.
  void add_notes(DataNotes& notes) const;

 private:
  struct ColumnReport {
    std::int64_t missing = 0;
    std::int64_t novel = 0;  // Unseen levels, or values far outside the training range.
    std::string example;     // The first novel cell.
    std::string status;      // A word that was taken to mean "missing".
    std::uint64_t hash = 0;
    bool has_values = false;  // Some cell of the current file is not missing.
  };

  [[nodiscard]] const Column& column(std::size_t index) const;
  [[nodiscard]] std::vector<LevelFinder> level_finders(const Table& table) const;
  void add_to_report(std::size_t index, const TableColumn& source, const LevelFinder& level_of,
                     std::span<const RowIndex> rows);
  void warn_of_empty_inputs(std::vector<std::string>& warnings) const;

  const Schema& schema_;
  bool strict_;
  int threads_;
  Pipeline pipeline_;
  std::vector<ColumnReport> reports_;
  std::int64_t dropped_rows_ = 0, empty_rows_ = 0;
  std::string file_;                   // The name of the current file.
  std::vector<std::string> warnings_;  // Those that earlier files gave.
};

// The rows in which no column from `first_target` on is missing.
std::vector<RowIndex> rows_with_targets(const Table& table, std::size_t first_target);

// The least and the greatest value of a feature that are not "out of range".
std::pair<double, double> usual_range(const Column& feature);

}  // namespace mlptrain
