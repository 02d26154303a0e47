// Reading a model's columns from one table after another.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "features/other_columns.hpp"
#include "features/sources.hpp"
#include "features/stored_codes.hpp"
#include "features/weights.hpp"
#include "mlptrain/settings.hpp"
#include "table/key_columns.hpp"

namespace mlptrain {

enum class Targets { kIgnored, kRequired };

struct ModelReadOptions {
  KeyOptions keys = {};
  std::vector<std::string> na = {};  // These count beside the model's own.
  bool strict = false;
  int threads = 1;
  Targets targets = Targets::kIgnored;
  bool finds_time = false;             // Looks for a time column where the model has none. This needs the targets.
  std::vector<std::string> keep = {};  // Names or patterns of the columns for Table::kept.
  OtherColumns others = {};            // These take the place of `keep`.
  std::vector<std::string> not_na = {};
  CodeSearch codes = CodeSearch::kInTargets;
  std::vector<std::string> long_columns = {};  // In place of the model's.
  Span adapt = {};
  std::string sample_weight = {};  // In place of the model's. Weights are read only where targets are required.

  [[nodiscard]] bool adapts() const { return adapt != Span(); }
  // Whether predicting takes the targets' measured values.
  [[nodiscard]] bool reads_measured(const Schema& schema) const { return adapts() || schema.has_measured_inputs(); }
};

// Its tables hold the schema's features, then perhaps its targets or their measured values, and group and time cells.
// With targets ignored, it takes those cells only where the inputs depend on them. Everything throws InputError.
class ModelReader {
 public:
  ModelReader(Sources sources, Schema schema, ModelReadOptions options);

  // The next rows, in bounded memory, or none at the end. The exception is a model with history on rows that are not
  // in time order: those come as one table.
  std::optional<Table> next();
  Table read_rest(std::optional<Table> start = {});  // As one table.

  [[nodiscard]] const KeyColumns& keys() const { return schema_.keys; }
  [[nodiscard]] const std::vector<std::string>& kept_names() const { return kept_names_; }  // From the first table.
  [[nodiscard]] const OtherColumns& others() const { return options_.others; }
  [[nodiscard]] bool lacks_group() const { return !without_group_.empty(); }  // Of a model that needs it, so far.
  [[nodiscard]] DataNotes notes() const;

 private:
  [[nodiscard]] bool finished() const { return source_->finished() && opened_ == sources_.labels.size(); }
  std::optional<Table> read(std::int64_t rows);
  [[nodiscard]] bool is_in_time_order(Table first) const;
  [[nodiscard]] Expectation expectation() const;
  void open_next();
  void select_keys(const std::string& label, Selection& selection);

  Sources sources_;
  Schema schema_;
  ModelReadOptions options_;
  WeightColumn weights_;
  std::int64_t batch_rows_;
  std::size_t opened_ = 0;
  bool has_begun_ = false;
  std::unique_ptr<TableSource> source_;
  std::vector<std::string> kept_names_;
  SourceNotes closed_;
  std::vector<std::string> without_group_, without_time_;  // The labels of tables that lack such a column.
};

}  // namespace mlptrain
