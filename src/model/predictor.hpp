// The one way from rows to answers. A batch, a live stream, `eval`, Python and C++ are all loops round it.
#pragma once

#include <cstdint>
#include <list>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "features/encoder.hpp"
#include "features/model_reader.hpp"
#include "model/adaptation.hpp"
#include "model/history_state.hpp"
#include "model/row_model.hpp"

namespace mlptrain {

// Runs the networks on rows that are encoded already. For a model with feedback, see run_free.
Prediction predict(const Model& model, const Device& device, const Dataset& encoded);

inline constexpr std::string_view kLateResultStatus = "late result";

struct Bounds {
  std::vector<double> lower, upper;
};

// For those rows of a table that count, or for all if no target is required.
struct Answers {
  std::vector<RowIndex> rows;         // Their places in the table.
  std::vector<std::int64_t> numbers;  // Their numbers among all the data rows so far, from 1.
  Dataset encoded;
  std::vector<double> actual;  // [rows, targets], if the table holds the targets.
  Prediction prediction;
  // These two are set only if an interval was asked for. They are NaN for a row whose status is not "ok".
  std::vector<Margins> margins = {};
  Bounds bounds = {};
  TextCells statuses = {};             // Only if they were asked for, and always for a live row.
  std::vector<double> unadapted = {};  // With adaptation, what the predictions were before it.
  std::vector<double> weights = {};    // For each row, if the table has weights.
};

struct PredictorOptions {
  KeyColumns keys;  // The columns that the tables' group and time cells come from.
  bool strict = false;
  std::optional<double> interval = {};  // The level of the bounds.
  bool with_statuses = false;
  HistoryState* earlier = nullptr;  // If this is set, groups go on from it. It must outlive the Predictor.
  Span adapt = {};
  bool scores = false;  // Only rows with targets are answered. Otherwise, any targets are only measured values.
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
  // A row that is a late result gets no prediction, and the status kLateResultStatus.
  const Answers& predict_live(Table& row);

  void forget_live_rows();  // Every group of the stream goes on as if it had had no row yet.

  // Brings options.earlier up to date with the rows so far.
  void store_state();

  [[nodiscard]] std::int64_t dropped_rows() const { return encoder_.dropped_rows(); }
  [[nodiscard]] std::int64_t zero_weight_rows() const { return encoder_.zero_weight_rows(); }
  [[nodiscard]] const std::vector<std::string>& group_names() const { return keys_.group_names(); }
  [[nodiscard]] KeyColumns keys() const;  // The options' keys, as the rows turned out to have them.

  void add_notes(DataNotes& notes) const;  // They sum up all rows so far.

 private:
  struct LiveGroup {
    std::int32_t slot;  // The number under which the encoder keeps its history.
    std::list<std::string>::iterator in_recency;
  };

  // What the Predictor keeps for a group beside the encoder's state.
  struct OnlineState {
    std::vector<double> fed_back;
    std::vector<double> last_clock;               // It has one number or none.
    std::vector<double> times;                    // Those of the rows that may still get a late result.
    std::vector<std::vector<double>> adaptation;  // For each target.
  };

  [[nodiscard]] bool adapts() const { return options_.adapt != Span(); }
  OnlineState& online(std::int32_t group);
  GroupState state(std::int32_t group);
  void set_state(std::int32_t group, GroupState state);
  void encode(const Table& table);
  void run_in_order(const Table& table);
  void correct(const Table& table, const RowMarks& marks, const std::optional<TimeFormat>& time);
  void adapt_in_order(const Table& table, const std::optional<TimeFormat>& time);
  void take_late_result(const Table& row, std::int32_t group);
  void keep_rows(const std::vector<RowIndex>& rows);
  [[nodiscard]] GroupState earlier_state(std::string_view group) const;
  void check_steps(const Table& table);
  [[nodiscard]] std::size_t most_live_groups() const;  // A live stream keeps the history of so many.
  std::int32_t live_slot(std::string_view name);

  const Model& model_;
  Device device_;
  PredictorOptions options_;
  bool follows_rows_;
  Span delay_;  // That of adaptation, or else of the measured inputs. It is empty where no measured value is read.
  KeyReader keys_;
  Encoder encoder_;
  Answers answers_;
  std::int64_t rows_ = 0;
  std::size_t groups_begun_ = 0;
  StatusCounts statuses_;
  std::vector<Adapter> adapters_;  // For each target, or none.
  std::vector<OnlineState> online_;
  std::optional<RowModel> row_model_;

  TimeReader live_times_;
  std::map<std::string, LiveGroup, std::less<>> live_groups_;
  std::list<std::string> live_recency_;  // Their names, from the one that has been silent longest.
};

// A Predictor, and the reader of all the rows that it is to answer.
struct BatchPredictor {
  BatchPredictor(const Model& model, const Device& device, Sources sources, const ModelReadOptions& options,
                 std::optional<double> interval, bool with_statuses = false, HistoryState* earlier = nullptr)
      : reader(std::move(sources), model.schema, options),
        predictor(model, device,
                  {reader.keys(), options.strict, interval, with_statuses, earlier, options.adapt,
                   options.targets == Targets::kRequired}) {}

  // Gives each table with its answers to `use`, and returns the notes on them all.
  DataNotes run(const std::function<void(const Table&, const Answers&)>& use);

  ModelReader reader;
  Predictor predictor;
};

}  // namespace mlptrain
