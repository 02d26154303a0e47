// The one way from rows to answers. A batch, a live stream, `eval`, Python and C++ are all loops round it.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "engines/cpu/cpu_engine.hpp"
#include "features/encoder.hpp"
#include "features/model_reader.hpp"
#include "model/model.hpp"

namespace mlptrain {

// Runs the networks on rows that are encoded already.
Prediction predict(const Model& model, const Device& device, const Dataset& encoded);

struct Bounds {
  std::vector<double> lower, upper;
};

// For those rows of a table that lack no required target.
struct Answers {
  std::vector<RowIndex> rows;         // Their places in the table.
  std::vector<std::int64_t> numbers;  // Their numbers among all the data rows so far, from 1.
  Dataset encoded;
  std::vector<double> actual;  // [rows, targets], if the table holds the targets.
  Prediction prediction;
  // These two are set only if an interval was asked for. They are NaN for a row whose status is not "ok".
  std::vector<double> half_widths = {};
  Bounds bounds = {};
  TextCells statuses = {};  // Only if they were asked for, and always for a live row.
};

struct PredictorOptions {
  KeyColumns keys;  // The columns that the tables' group and time cells come from.
  bool strict = false;
  std::optional<double> interval = {};  // The level of the bounds.
  bool with_statuses = false;
};

// It owns the state of the history, so each table goes on from the one before. Tables hold the model's features, in
// order, and then perhaps its targets. Everything throws InputError.
class Predictor {
 public:
  // `model` must outlive it.
  Predictor(const Model& model, Device device, PredictorOptions options);
  Predictor(const Predictor&) = delete;
  Predictor& operator=(const Predictor&) = delete;

  // Each result is valid until the next call. This one sets table.keys.
  const Answers& predict(Table& table);

  // Answers a table of one row on the CPU, at once and in bounded memory. So it marks a row that is out of order, and
  // forgets the history of the groups that have been silent longest. A caller keeps to this function or to the other.
  const Answers& predict_live(Table& row);

  [[nodiscard]] std::int64_t dropped_rows() const { return encoder_.dropped_rows(); }
  [[nodiscard]] const std::vector<std::string>& group_names() const { return keys_.group_names(); }
  [[nodiscard]] KeyColumns keys() const;  // The options' keys, as the rows turned out to have them.

  void add_notes(DataNotes& notes) const;  // They sum up all rows so far.
  // This warning is among those notes too. A live stream has no end at which to sum up, so it needs it by itself.
  [[nodiscard]] const std::vector<std::string>& sampling_warnings() const { return sampling_.warnings; }

 private:
  struct LiveGroup {
    std::int32_t slot;  // The number under which the encoder keeps its history.
    std::int64_t last_row;
    double last_time;
  };

  void encode(const Table& table);
  void add_bounds(const RowMarks& marks);
  LiveGroup& live_group(std::string_view name);
  void check_live_sampling(double step);

  const Model& model_;
  Device device_;
  PredictorOptions options_;
  KeyReader keys_;
  Encoder encoder_;
  Answers answers_;
  std::int64_t rows_ = 0, rows_without_bounds_ = 0;
  DataNotes sampling_;

  std::vector<RowPredictor> live_networks_;
  std::optional<TimeFormat> live_time_format_;
  std::map<std::string, LiveGroup, std::less<>> live_groups_;
  std::vector<double> live_times_;  // The running sum of the latest steps between the rows of a group.
};

// A Predictor, and the reader of all the rows that it is to answer.
struct BatchPredictor {
  BatchPredictor(const Model& model, const Device& device, Sources sources, const ModelReadOptions& options,
                 std::optional<double> interval, bool with_statuses = false)
      : reader(std::move(sources), model.schema, options),
        predictor(model, device, {reader.keys(), options.strict, interval, with_statuses}) {}

  // Gives each table with its answers to `use`, and returns the notes on them all.
  DataNotes run(const std::function<void(const Table&, const Answers&)>& use);

  ModelReader reader;
  Predictor predictor;
};

}  // namespace mlptrain
