// The library: train a regressor on numbers in memory, predict with it, save it and load it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "mlptrain/error.hpp"

namespace mlptrain {

// Rows of `columns` numbers, one after another. It borrows the values for the length of a call.
struct RowsView {
  std::span<const double> values;
  std::size_t columns = 1;
};

struct EpochLosses {
  std::int64_t epoch;  // From 1.
  double train_loss;   // As in metrics.csv.
  double val_loss;     // NaN without validation rows.
};

// The defaults are those of `mlptrain train`, except that no test rows are held out. Messages name a field by its flag,
// which is given here where it is spelled otherwise. New fields are only ever added at the end.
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

  // From a model file or a run folder.
  static Regressor load(const std::filesystem::path& path);

  // There is no moving, so that a Regressor always holds a model.
  Regressor(const Regressor&) = default;
  Regressor& operator=(const Regressor&) = default;

  void save(const std::filesystem::path& file) const;

  // [rows, targets], in the targets' own units. x has a column for each of input_names(); a value that is not finite
  // counts as missing, and is filled as in training.
  [[nodiscard]] std::vector<double> predict(RowsView x, const InferenceOptions& options = {}) const;

  // A text column of a file that `mlptrain train` read has a 0/1 input for each of its levels, such as "load=heavy".
  [[nodiscard]] std::vector<std::string> input_names() const;
  [[nodiscard]] std::vector<std::string> target_names() const;

  // What fit ran on, such as "cuda:0"; empty for a model that was loaded.
  [[nodiscard]] std::string trained_on() const;

 private:
  struct State;
  explicit Regressor(std::shared_ptr<const State> state);

  std::shared_ptr<const State> state_;
};

}  // namespace mlptrain
