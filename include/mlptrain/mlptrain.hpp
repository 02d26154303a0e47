// The library: train or tune a regressor on data in memory, predict with it, save it and load it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "mlptrain/error.hpp"

namespace mlptrain {

// Rows of `columns` numbers, one after another. It borrows the values for the length of a call.
struct RowsView {
  std::span<const double> values;
  std::size_t columns = 1;
};

// Numbers that lie `stride` elements apart.
template <class Number>
struct Strided {
  Strided(const Number* first, std::size_t count, std::ptrdiff_t step = 1) : data(first), rows(count), stride(step) {}
  Strided(const std::vector<Number>& values) : Strided(values.data(), values.size()) {}

  const Number* data;
  std::size_t rows;
  std::ptrdiff_t stride;
};

// It borrows the values for the length of a call. A number that is not finite is missing. Text means what it would in a
// CSV file: each of a few repeated words is a level, and an empty string is missing.
struct ColumnView {
  std::string name;  // Empty: x1, x2, ... or y1, ... by its position.
  std::variant<Strided<double>, Strided<float>, std::span<const std::string>> values;
};

using TableView = std::vector<ColumnView>;  // The columns all have the same length.

// The unnamed columns of a matrix of float or double. Strides count elements: (columns, 1) by rows, (1, rows) by
// columns.
template <class Number>
TableView matrix_view(const Number* data, std::size_t rows, std::size_t columns, std::ptrdiff_t row_stride,
                      std::ptrdiff_t column_stride) {
  TableView table;
  for (std::ptrdiff_t i = 0; std::cmp_less(i, columns); ++i) {
    table.push_back({"", Strided(rows > 0 ? data + i * column_stride : data, rows, row_stride)});
  }
  return table;
}

struct EpochLosses {
  std::int64_t epoch;  // From 1.
  double train_loss;   // As in metrics.csv.
  double val_loss;     // NaN without validation rows.
};

// For rows that are a recording. The two columns are named among those of x, and are no features.
struct LogOptions {
  std::string group = {};         // Rows with one value here are never split, and have a history of their own.
  std::string time = {};          // Timestamps or numbers. Empty: the rows are in time order.
  std::vector<int> history = {};  // Spans of exponential averages, in rows.
  std::vector<int> lags = {};
  bool calendar = false;
};

// The defaults are those of `mlptrain train`, except that no test rows are held out. A field's flag is given where it
// is spelled otherwise. New fields are only ever added at the end.
struct FitOptions {
  std::vector<int> hidden = {128, 128};
  std::int64_t epochs = 10000;
  std::int64_t batch_size = 4000;  // --bs
  double learning_rate = 1e-3;     // --lr
  double dropout = 0.2;
  double weight_decay = 0;
  std::string schedule = "constant";  // Or "cosine".
  double val_fraction = 0;            // With patience, 0 means 0.1.
  std::int64_t patience = 0;
  int ensemble = 1;
  std::uint64_t seed = 0;
  bool standardize = true;

  std::string device = "auto";  // "auto", "cpu", "cuda" or "cuda:N".
  std::string precision = "auto";
  int threads = 0;  // 0: the default for this process.

  // Stored in the model, so that `mlptrain predict` can find the columns in a file. Empty: x1, x2, ... and y1, ...
  std::vector<std::string> feature_names = {}, target_names = {};

  // Called for every epoch in order, on the caller's thread, and some time after the epoch on a GPU. An exception from
  // it abandons the fit.
  std::function<void(const EpochLosses&)> on_epoch = {};

  LogOptions log = {};

  std::string activation = "relu";  // Or "silu".
  int bins = 0;
  std::string loss = "mse";  // Or "huber".
  double calibrate = 0;      // The share of the rows that is held out for predict_interval.
};

// The defaults are those of `mlptrain tune`, except that no test rows are held out. New fields are only added at the
// end.
struct TuneOptions {
  double time_limit = 60;        // In seconds.
  int trials = 0;                // Above 0: try so many candidates, however long that takes. The result then repeats.
  std::vector<int> hidden = {};  // Empty: searched.
  std::int64_t max_epochs = 2000;
  int ensemble = 0;              // 0: a mixture of up to 48 networks.
  double val_fraction = 0.2;     // These rows rank the candidates. The final model learns from them too.
  std::string split = "random";  // Or "tail", for rows in time order.
  std::uint64_t seed = 0;

  // As in FitOptions.
  bool standardize = true;
  std::string device = "auto", precision = "auto";
  int threads = 0;
  std::vector<std::string> feature_names = {}, target_names = {};

  // Called often, on the caller's thread. If it returns false, tune ends with the best model so far, or throws Error
  // where there is none yet. With trials, share_done is 0.
  std::function<bool(const std::string& stage, double share_done)> on_progress = {};

  LogOptions log = {};
  bool choose_history = false;   // In place of log.history.
  std::int64_t max_weights = 0;  // 0: no limit.
};

// All are [rows, targets].
struct Intervals {
  std::vector<double> predicted, lower, upper;
};

struct InferenceOptions {
  std::string device = "cpu";
  int threads = 0;
};

// A trained model with its columns' names and scaling. It never changes: copies are cheap, and any number of threads
// may use it at once. Every function reports failure by throwing an Error.
class MLPTRAIN_API Regressor {
 public:
  // x is [rows, features] and y is [rows, targets], both in their own units.
  static Regressor fit(RowsView x, RowsView y, const FitOptions& options = {});
  static Regressor fit_table(const TableView& x, const TableView& y, const FitOptions& options = {});

  // Searches for the best settings, and gives a weighted ensemble of unlike networks.
  static Regressor tune(RowsView x, RowsView y, const TuneOptions& options = {});
  static Regressor tune_table(const TableView& x, const TableView& y, const TuneOptions& options = {});

  // The content of a model file.
  static Regressor from_bytes(std::string_view bytes);
  [[nodiscard]] std::string to_bytes() const;

  // From a model file or a run folder.
  static Regressor load(const std::filesystem::path& path);

  // There is no moving, so that a Regressor always holds a model.
  Regressor(const Regressor&) = default;
  Regressor& operator=(const Regressor&) = default;

  void save(const std::filesystem::path& file) const;

  // [rows, targets], in the targets' own units. x has a column for each of input_names(); a value that is not finite
  // counts as missing, and is filled as in training.
  [[nodiscard]] std::vector<double> predict(RowsView x, const InferenceOptions& options = {}) const;

  // The same from a column for each of feature_names(). They match by name, and other columns are ignored. If no column
  // has a name, they match by position. History starts afresh with each call; it follows the model's group and time
  // columns if x has them, and otherwise takes the rows as one session in time order.
  [[nodiscard]] std::vector<double> predict_table(const TableView& x, const InferenceOptions& options = {}) const;

  // The same, with bounds that hold this share of the true values, for rows like those that calibrated the model. It
  // needs a model from tune, or from fit with `calibrate`.
  [[nodiscard]] Intervals predict_interval(const TableView& x, double level = 0.9,
                                           const InferenceOptions& options = {}) const;

  // A text feature has a 0/1 input for each of its levels, such as "load=heavy", and history adds such as
  // "speed_ewm30".
  [[nodiscard]] std::vector<std::string> feature_names() const;
  [[nodiscard]] std::vector<std::string> input_names() const;
  [[nodiscard]] std::vector<std::string> target_names() const;

  // What training ran on (such as "cuda:0"), its losses, and its warnings. All are empty for a model that was loaded.
  [[nodiscard]] std::string trained_on() const;
  [[nodiscard]] std::vector<EpochLosses> history() const;
  [[nodiscard]] std::vector<std::string> warnings() const;

 private:
  struct State;
  explicit Regressor(std::shared_ptr<const State> state);

  std::shared_ptr<const State> state_;
};

}  // namespace mlptrain
