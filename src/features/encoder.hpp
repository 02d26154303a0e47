// Encoding: from a table's cells to the numbers that a network sees. Training and prediction share it.
#pragma once

#include "features/pipeline.hpp"
#include "features/row_status.hpp"
#include "features/target_past.hpp"
#include "features/weights.hpp"
#include "table/notes.hpp"

namespace mlptrain {

// All that one group's history remembers: the LogTracker's state, and then each transform's. Empty at its start.
using GroupState = std::vector<std::vector<double>>;

inline constexpr std::string_view kCodesFact = "Taken for codes that mean \"missing\"";  // How that fact begins.

// The tables that it is given hold the schema's features, in order, and then perhaps its targets. Their keys have been
// read.
class Encoder {
 public:
  // `schema` must outlive it. With `in_parts`, each table's history goes on from the one before.
  Encoder(const Schema& schema, bool strict, int threads = 1, bool in_parts = false);

  // Takes up a table: refuses cells that cannot be used, lets last values stand in for missing ones, and returns the
  // rows_with_targets, or without `needs_targets` all. The functions below are for the latest such table.
  std::vector<RowIndex> prepare(Table& table, bool needs_targets = true);

  // Appends the rows to `data`, and their targets as read to `actual`.
  void encode(const Table& table, std::span<const RowIndex> rows, Dataset& data, std::vector<double>& actual);

  // Appends only the inputs of further rows, and leaves no trace in the notes. It cannot serve `in_parts`.
  void append_inputs(const Table& table, std::span<const RowIndex> rows, std::vector<float>& x);

  [[nodiscard]] RowExaminer examiner(const Table& table) const {
    return {schema_, table, levels_, track_, tracker_.rules().warm_up};
  }
  [[nodiscard]] const LogTrack& track() const { return track_; }

  void follow_clock() { tracker_.follow_clock(); }
  [[nodiscard]] std::ptrdiff_t state_lists() const { return 1 + pipeline_.state_lists(); }
  GroupState state(std::int32_t group);
  void set_state(std::int32_t group, GroupState state);
  // Takes up the measured values in `row` as those of an earlier row of the group.
  void add_late_result(std::int32_t group, const Table& row, const SampleAge& age);
  double last_time(std::int32_t group) { return LogTracker::last_time(tracker_.state(group)); }

  [[nodiscard]] std::int64_t dropped_rows() const { return dropped_rows_; }
  [[nodiscard]] std::int64_t zero_weight_rows() const { return zero_weight_rows_; }  // They are among the dropped.
  [[nodiscard]] std::uint64_t fingerprint() const;

  // Says what was dropped and filled, and warns of what the training rows never showed.
  void add_notes(DataNotes& notes) const;

 private:
  struct ColumnReport {
    std::int64_t missing = 0, held = 0, code_cells = 0;
    std::int64_t values = 0;  // Of a target, in the rows that count.
    double code = 0;          // One of the codes for missing in those cells.
    std::int64_t novel = 0;   // Unseen levels, or values far outside the training range.
    std::string example;      // The first novel cell.
    std::string status;       // A word that was taken to mean "missing".
    std::uint64_t hash = 0;
    bool has_values = false;  // Some cell of the current file is not missing.
  };

  void find_levels(const Table& table);
  void add_to_report(std::size_t index, const TableColumn& source, const LevelFinder& level_of,
                     std::span<const RowIndex> rows);
  void count_rows(const Table& table, std::span<const RowIndex> rows);
  void describe_rows(const std::vector<std::string>& missing_targets, std::vector<std::string>& facts) const;
  void warn_of_empty_inputs(std::vector<std::string>& warnings) const;

  const Schema& schema_;
  bool strict_;
  int threads_;
  Pipeline pipeline_;
  LogTracker tracker_;
  std::vector<LevelIndex> indices_;  // For each feature and target.
  std::vector<LevelFinder> levels_;
  LogTrack track_;
  std::vector<ColumnReport> reports_;
  std::int64_t counted_rows_ = 0, dropped_rows_ = 0, zero_weight_rows_ = 0, empty_rows_ = 0;
  std::string file_;                   // The name of the current file.
  std::vector<std::string> warnings_;  // Those that earlier files gave.
};

}  // namespace mlptrain
