// The one table of settings. The C++ options below, the command's flags, config files, Python's parameters and the
// manual's tables are all made from it.
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <iostream>
#include <optional>
#include <span>
#include <string>
#include <vector>

// Each row starts with the work that takes the setting: FIT, TUNE, both of those (TRAINING), or prediction too (ALL).
// Then come its C++ type, its name, its default, the values that it accepts, and a Description (src/api/settings.hpp).
// An empty default, or a 0 that is marked or_unset, means that the setting is not set.
// clang-format off
#define MLPTRAIN_SETTINGS(FIT, TUNE, TRAINING, ALL) \
  TUNE(double, time_limit, (60), positive_number(), kSearch, "SECONDS", \
       "The time for the whole job. What is tried depends on the machine's speed") \
  TUNE(int, trials, (0), or_unset(whole_number<int>(1, kMaxCandidates)), kSearch, "N", \
       "Try N candidates however long it takes, which makes the result repeatable", "as many as the time allows") \
  TUNE(std::vector<int>, hidden, (), whole_number<int>(1, kMaxHiddenWidth), kSearch, "N,N", \
       "Keep to these hidden layers", "searched") \
  TUNE(std::int64_t, max_epochs, (2000), whole_number<std::int64_t>(1, kMaxTunedEpochs), kSearch, "N", \
       "The most epochs for any network", "", "epochs", "epochs") \
  TUNE(int, ensemble, (0), or_unset(whole_number<int>(1, kMaxEnsemble)), kSearch, "N", \
       "The networks in the final model; 1 gives a plain network with a .pt file", "a mixture of up to 58") \
  TUNE(double, val_fraction, (0.2), fraction(), kSplit, "SHARE", \
       "The share of the training rows that judges the candidates; the final model learns from them too") \
  FIT(std::vector<int>, hidden, (128, 128), whole_number<int>(1, kMaxHiddenWidth), kModel, "N,N", \
      "The widths of the hidden layers: 1 to 16 layers of up to 4,096 units") \
  FIT(std::int64_t, epochs, (10000), whole_number<std::int64_t>(1, kMaxEpochs), kTraining, "N", \
      "Passes over the training rows") \
  FIT(std::int64_t, batch_size, (4000), whole_number<std::int64_t>(1), kTraining, "N", \
      "Rows in a batch; at most all training rows", "", "bs") \
  FIT(double, learning_rate, (1e-3), positive_number(), kTraining, "RATE", \
      "Adam's learning rate, with PyTorch's betas, epsilon and update rule", "", "lr") \
  FIT(double, dropout, (0.2), fraction(), kModel, "P", "The share of hidden units dropped in training") \
  FIT(double, weight_decay, (0), non_negative_number(), kTraining, "X", \
      "Decoupled decay of weights and biases, as in AdamW") \
  FIT(std::string, schedule, ("constant"), one_of(kScheduleNames), kTraining, "NAME", \
      "constant, or cosine: the rate falls to 0 by the last epoch") \
  FIT(std::optional<double>, warmup, (), fraction(), kTraining, "SHARE", \
      "The share of all steps over which the rate rises from 0", "0, or 0.05 with the cosine schedule") \
  FIT(std::optional<double>, val_fraction, (), fraction(), kSplit, "SHARE", \
      "The share of the training rows that is scored after each epoch, and not trained on", \
      "0, or 0.1 with patience") \
  FIT(std::int64_t, patience, (0), whole_number<std::int64_t>(0), kTraining, "N", \
      "Stop after N epochs without a better validation loss, and keep the best weights; 0: never") \
  FIT(int, ensemble, (1), whole_number<int>(1, kMaxEnsemble), kModel, "N", \
      "Train N networks from consecutive seeds, side by side, and predict their mean") \
  FIT(std::vector<std::string>, member, (), member_words(), kModel, "SPEC", \
      "In place of an ensemble, each is one network of a mixture, such as 'hidden=64x64 bins=16'") \
  TRAINING(std::string, split, ("auto"), one_of(kSplitNames), kSplit, "KIND", \
           "auto, random or tail: auto holds out the latest rows of a log, and keeps related rows together") \
  TRAINING(std::optional<std::uint64_t>, split_seed, (), whole_number<std::uint64_t>(0), kSplit, "N", \
           "Fixes which rows are held out", "the seed") \
  TRAINING(double, test_fraction, (0), fraction(), kSplit, "SHARE", "The share of rows kept for the final score") \
  TRAINING(std::uint64_t, seed, (0), whole_number<std::uint64_t>(0), kTraining, "N", \
           "Fixes the initial weights, the order of rows and dropout", "", "", "random_state") \
  FIT(bool, shuffle, (true), on_or_off(), kTraining, "", "Train on the rows in their own order") \
  FIT(bool, drop_last, (false), on_or_off(), kTraining, "", "Leave out each epoch's short last batch") \
  TRAINING(Names, target, (), text_value(), kColumns, "A,B", "The columns to predict", "the last column") \
  TRAINING(Names, features, (), text_value(), kColumns, "A,B", \
           "The columns to predict from; * stands for any text", "all usable columns") \
  TRAINING(Names, ignore, (), text_value(), kColumns, "A,B", "Columns to leave out; * stands for any text") \
  TRAINING(Names, include, (), text_value(), kColumns, "A,B", \
           "Columns to use although they would be left out; * stands for any text") \
  TRAINING(bool, exact_levels, (false), on_or_off(), kColumns, "", \
           "Keep apart levels of text that differ only in case, and take NA for a level") \
  TRAINING(bool, standardize, (true), on_or_off(), kColumns, "", "Train on the values as they are") \
  ALL(std::string, device, (kUsualDevice), text_value(), kDevice, "NAME", \
      "auto, cpu, cuda or cuda:N; auto takes the GPU with most free memory") \
  TRAINING(std::string, engine, ("auto"), one_of(kEngineNames), kDevice, "NAME", \
           "auto, fused, cublas, cpu or reference; auto is the fastest that fits") \
  TRAINING(std::string, precision, ("auto"), one_of(kPrecisionNames), kDevice, "NAME", \
           "auto, mixed, tf32 or fp32; auto is mixed on fused and fp32 elsewhere") \
  ALL(int, threads, (0), or_unset(whole_number<int>(1, kMaxThreads)), kDevice, "N", \
      "The most CPU threads to keep busy", \
      "OMP_NUM_THREADS, else the CPUs this process may use, one fewer when above two", "", "n_jobs") \
  ALL(Names, na, (), text_value(), kCells, "A,B", "Further cell values that mean \"missing\", such as -999") \
  ALL(bool, strict, (false), on_or_off(), kCells, "", \
      "Refuse missing cells instead of filling them or dropping their rows") \
  FIT(std::string, activation, ("relu"), one_of(kActivationNames), kModel, "NAME", "relu, or silu, which is smooth") \
  FIT(int, bins, (0), whole_number<int>(0, kMaxBins), kModel, "N", \
      "Also give each numeric input as ramps over up to N quantile bins, at most 256; 0: none") \
  FIT(std::string, loss, ("mse"), one_of(kLossNames), kTraining, "NAME", \
      "mse, or huber, which counts an error beyond one deviation of the target only linearly") \
  TRAINING(double, calibrate, (0), fraction(), kSplit, "SHARE", \
           "The share of the training rows that is held out for prediction intervals; tune needs none") \
  TUNE(std::int64_t, max_weights, (0), or_unset(whole_number<std::int64_t>(1)), kSearch, "N", \
       "The most weights and biases in the model, for a small chip") \
  TRAINING(Names, together, (), text_value(), kSplit, "A,B", \
           "Never part rows that agree in these columns; * means identical rows, and file the rows of a file", \
           "what the split auto finds") \
  ALL(Names, not_na, (), text_value(), kCells, "V,V", "Values that are real, though they look like codes for missing") \
  TRAINING(Names, category, (), text_value(), kColumns, "A,B", \
           "Columns of numbers that are levels, such as recipe numbers; * stands for any text") \
  ALL(Names, long_, (), text_value(), kCells, "TAG,VALUE", \
      "The data has a row for each tag and time, in these two columns; or none", \
      "found where the target names a tag", "long", "long", kLastUseWins) \
  FIT(bool, linear, (false), on_or_off(), kModel, "", \
      "Fit ridge regression to all inputs, and train the networks on what it leaves") \
  FIT(bool, whiten, (false), on_or_off(), kModel, "", \
      "Add the numeric inputs' principal components, which show the small differences between inputs that move together") \
  FIT(bool, pairs, (false), on_or_off(), kModel, "", \
      "Add the sum and the difference of each numeric input and the one that is most correlated with it") \
  FIT(bool, rank, (false), on_or_off(), kModel, "", \
      "Replace each numeric input by the normal quantile of its rank, which tames skew and outliers") \
  TRAINING(std::vector<double>, quantiles, (), quantile_level(), kModel, "Q,Q", \
           "Also predict these quantiles of each target, such as 0.1,0.9") \
  TRAINING(std::string, sample_weight, (), text_value(), kColumns, "COLUMN", \
           "The column that says how much each row counts in training and in scores; it is no feature") \
  FIT(bool, new_rows, (false), on_or_off(), kModel, "", \
      "The model that training starts from has trained on none of these rows, so any may be held out")

// The rows of the table that are for recordings. In C++, training takes them together as `log`.
#define MLPTRAIN_LOG_SETTINGS(TRAINING, ALL) \
  ALL(std::string, group, (), text_value(), kLog, "COLUMN", \
      "Rows with one value in this column are one machine or session: never split, and with a history of their own") \
  ALL(Names, time, (), text_value(), kLog, "COLUMN", \
      "What orders the rows: a column; two for a date and a time of day; or none", \
      "the timestamp that is found, else the rows' order", "", "", kLastUseWins) \
  ALL(std::string, date_order, (), one_of(kDateOrderNames), kLog, "ORDER", \
      "dmy, mdy or ymd, for a date such as 01/02/03", "found from the dates") \
  ALL(std::string, zone, (), text_value(), kLog, "NAME", \
      "The calendar's time zone, such as Europe/Berlin or +01:00; or as-written", "that of the training times") \
  TRAINING(Spans, history, (), span_value(kMaxSpan), kLog, "N,N", \
           "Add each numeric feature's exponential average over these spans, in rows or as 30s or 5min; tune takes auto") \
  TRAINING(Spans, lags, (), span_value(kMaxLag), kLog, "N,N", \
           "Add each numeric feature as it was so many rows, or so long, earlier; 1-24 is a range") \
  TRAINING(Names, history_of, (), text_value(), kLog, "A,B", "Limit the averages and lags to these features") \
  TRAINING(bool, calendar, (false), on_or_off(), kLog, "", "Add the time of day, the day of the week and the season") \
  TRAINING(Names, lags_of, (), text_value(), kLog, "A,B", "Limit the lags alone to these features") \
  TRAINING(Span, target_delay, (), or_unset(span_value(kMaxLag)), kLog, "DELAY", \
           "A target's measured value is known so many rows, or so long, after its row, and is an input from then on") \
  TRAINING(int, feedback, (0), or_unset(whole_number<int>(1, kMaxFeedback)), kLog, "N", \
           "The model's own last N predictions are inputs; it is scored running free")

// The rows of the table that are for prediction alone.
#define MLPTRAIN_INFERENCE_SETTINGS(INFERENCE) \
  INFERENCE(Span, adapt, (), or_unset(span_value(kMaxLag)), kLog, "DELAY", \
            "Correct predictions and bounds by the target's measured values, each known so many rows, or so long, after its row")
// clang-format on

#define MLPTRAIN_ITEMS(...) __VA_ARGS__
// NOLINTNEXTLINE(bugprone-macro-parentheses): a type cannot stand in parentheses.
#define MLPTRAIN_FIELD(type, name, usual, ...) type name = {MLPTRAIN_ITEMS usual};
#define MLPTRAIN_SKIP(...)

namespace mlptrain {

class Regressor;

// One name, as in `.time = "at"`, or several, as in `.ignore = {"serial", "note*"}`.
struct Names : std::vector<std::string> {
  Names() = default;
  Names(std::initializer_list<std::string> names) : vector(names) {}
  Names(std::vector<std::string> names) : vector(std::move(names)) {}
  Names(const std::string& name) : vector(name.empty() ? 0 : 1, name) {}
  Names(const char* name) : Names(std::string(name)) {}
};

// A number of rows, or a duration such as `5min`.
struct Span {
  Span() = default;
  Span(int count) : rows(count) {}
  template <class Count, class Unit>
  Span(std::chrono::duration<Count, Unit> length) : seconds(std::chrono::duration<double>(length).count()) {}
  bool operator==(const Span&) const = default;

  int rows = 0;
  double seconds = 0;
};

struct Spans : std::vector<Span> {
  Spans() = default;
  Spans(std::initializer_list<Span> spans) : vector(spans) {}
  Spans(const std::vector<int>& rows) : vector(rows.begin(), rows.end()) {}
};

struct LogOptions {
  MLPTRAIN_LOG_SETTINGS(MLPTRAIN_FIELD, MLPTRAIN_FIELD)
};

struct EpochLosses {
  std::int64_t epoch;  // Counted from 1.
  double train_loss;   // In the units of metrics.csv.
  double val_loss;     // NaN without validation rows.
};

// Long work calls this often, on the caller's thread. Returning false ends tune with the best model so far; any other
// work, and a tune that has no model yet, then throws Error. With trials, share_done stays 0.
using ProgressCallback = std::function<bool(const std::string& stage, double share_done)>;

// Training calls this once, before its first step, with the device and the engine that it has taken.
using StartCallback = std::function<void(const std::string& device, const std::string& engine)>;

// The settings of `mlptrain train`, with the same defaults, except that no test rows are held out.
struct FitOptions {
  static constexpr const char* kUsualDevice = "auto";
  MLPTRAIN_SETTINGS(MLPTRAIN_FIELD, MLPTRAIN_SKIP, MLPTRAIN_FIELD, MLPTRAIN_FIELD)

  // The model stores these, so that `mlptrain predict` can find the columns in a file. Empty: x1, x2, ... and y1, ...
  std::vector<std::string> feature_names = {}, target_names = {};

  // Training calls this for every epoch in order, on the caller's thread; on a GPU, some time after the epoch. An
  // exception from it abandons the fit.
  std::function<void(const EpochLosses&)> on_epoch = {};
  ProgressCallback on_progress = {};
  StartCallback on_start = {};

  LogOptions log = {};

  // How much each row counts, in place of the column sample_weight. They are borrowed for the length of the call.
  std::span<const double> row_weights = {};

  // Training goes on from this model, as the command's does with init. It brings its networks, columns and scaling.
  const Regressor* warm_start = nullptr;
};

// The settings of `mlptrain tune`, with the same defaults, except that no test rows are held out.
struct TuneOptions {
  static constexpr const char* kUsualDevice = "auto";
  MLPTRAIN_SETTINGS(MLPTRAIN_SKIP, MLPTRAIN_FIELD, MLPTRAIN_FIELD, MLPTRAIN_FIELD)

  std::vector<std::string> feature_names = {}, target_names = {};  // These mean what they do in FitOptions.
  ProgressCallback on_progress = {};
  StartCallback on_start = {};

  LogOptions log = {};
  bool choose_history = false;  // Lets validation choose spans, lags and feedback, in place of log.history.

  std::span<const double> row_weights = {};  // As in FitOptions.
};

// The settings of `mlptrain predict`. Those that are not set are the model's own.
struct InferenceOptions {
  static constexpr const char* kUsualDevice = "cpu";
  MLPTRAIN_SETTINGS(MLPTRAIN_SKIP, MLPTRAIN_SKIP, MLPTRAIN_SKIP, MLPTRAIN_FIELD)
  MLPTRAIN_LOG_SETTINGS(MLPTRAIN_SKIP, MLPTRAIN_FIELD)
  MLPTRAIN_INFERENCE_SETTINGS(MLPTRAIN_FIELD)

  ProgressCallback on_progress = {};

  // Gets each warning about the rows, such as one of values far outside the training range.
  std::function<void(const std::string&)> on_warning = [](const std::string& text) {
    std::cerr << "mlptrain: warning: " + text + '\n';
  };
};

}  // namespace mlptrain
