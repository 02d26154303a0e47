#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "api/tables.hpp"
#include "fit/fit.hpp"
#include "fit/tune.hpp"
#include "mlptrain/mlptrain.hpp"
#include "model/predict.hpp"
#include "table/keys.hpp"

namespace mlptrain {
namespace {

constexpr std::size_t kBlockValues = 1 << 20;  // Predictions are made a block of inputs at a time.

// Whether `value` is the second of a field's two choices.
bool is_second(const char* field, const std::string& value, const char* first, const char* second) {
  if (value == first || value == second) return value == second;
  throw InputError(fmt::format("{}: expected {} or {}, found \"{}\"", field, first, second, value));
}

template <class Options>
TrainingData make_data(const TableView& x, const TableView& y, const Options& options, const SplitOptions& split,
                       bool choose_history = false) {
  const LogOptions& log = options.log;
  const auto is_within = [](int most) { return [most](int value) { return value >= 1 && value <= most; }; };
  if (!std::ranges::all_of(log.history, is_within(kMaxSpan)) || !std::ranges::all_of(log.lags, is_within(kMaxLag))) {
    throw InputError(fmt::format("log: expected spans of 1 to {} rows, and lags of 1 to {}", kMaxSpan, kMaxLag));
  }
  return {training_table(with_names(x, options.feature_names, "x"), with_names(y, options.target_names, "y"), log),
          split,
          {.device = options.device, .precision = parse_precision(options.precision), .threads = options.threads},
          {log.history, log.lags, {}, log.calendar, choose_history}};
}

EpochLosses losses_of(std::span<const EpochRecord> history, std::size_t index) {
  return {static_cast<std::int64_t>(index + 1), history[index].train_loss, history[index].val_loss};
}

Prediction predict_in_blocks(const Model& model, const Schema& schema, const TableView& x,
                             const InferenceOptions& options) {
  const std::size_t rows = count_rows(x, "x"), block_rows = kBlockValues / schema.inputs();
  const Device device = choose_device({.device = options.device, .threads = options.threads});
  Prediction all;
  for (std::size_t first = 0; first < rows; first += block_rows) {
    all.append(predict(model, device, copy_rows(x, first, std::min(block_rows, rows - first)), schema));
  }
  return all;
}

Prediction predict_columns(const Model& model, const std::vector<std::string>& names, const TableView& x,
                           const InferenceOptions& options) {
  const bool unnamed = std::ranges::all_of(x, &std::string::empty, &ColumnView::name);
  if (unnamed && x.size() != names.size()) {
    throw InputError(fmt::format("x has {} columns, and the model takes {}", x.size(), names.size()));
  }
  const TableView named = with_names(x, unnamed ? names : std::vector<std::string>(), "x");
  const TableView features = unnamed ? TableView(named.begin(), named.begin() + std::ssize(model.schema.features))
                                     : select_columns(named, names_of(model.schema.features));
  const TimeUse use = time_use_of(model.schema);
  if (use == TimeUse::kLabels) return predict_in_blocks(model, model.schema, features, options);
  // The rows may be in any order, so they cannot be taken a block at a time.
  Table table = copy_rows(features, 0, count_rows(named, "x"));
  copy_keys(named, model.schema.keys, table);
  if (use == TimeUse::kCalendar && table.time_cells.empty() && table.rows > 0) {
    throw InputError(
        fmt::format("x has no column \"{}\", which the model's calendar needs", model.schema.keys.time_name()));
  }
  KeyReader(model.schema.keys, use).read(table);
  return predict(model, choose_device({.device = options.device, .threads = options.threads}), table, model.schema);
}

}  // namespace

struct Regressor::State {
  Model model;
  std::string trained_on = {};
  std::vector<EpochRecord> history = {};
  std::vector<std::string> warnings = {};
};

Regressor::Regressor(std::shared_ptr<const State> state) : state_(std::move(state)) {}

Regressor Regressor::fit(RowsView x, RowsView y, const FitOptions& options) {
  return fit_table(columns_of(x, "x"), columns_of(y, "y"), options);
}

Regressor Regressor::fit_table(const TableView& x, const TableView& y, const FitOptions& options) {
  const bool cosine = is_second("schedule", options.schedule, "constant", "cosine");
  const ModelSpec spec = {
      options.hidden,
      {.seed = options.seed,
       .epochs = options.epochs,
       .batch_size = options.batch_size,
       .learning_rate = options.learning_rate,
       .dropout = options.dropout,
       .weight_decay = options.weight_decay,
       .schedule = cosine ? Schedule::kCosine : Schedule::kConstant,
       .warmup = cosine ? kWarmupForCosine : 0,
       .patience = options.patience,
       .loss = is_second("loss", options.loss, "mse", "huber") ? Loss::kHuber : Loss::kMse},
      options.ensemble,
      is_second("activation", options.activation, "relu", "silu") ? Activation::kSilu : Activation::kRelu,
      options.bins};
  SplitOptions split = {0, options.val_fraction, SplitKind::kRandom, options.seed, options.standardize};
  split.calibrate = options.calibrate;
  if (options.patience > 0 && split.val_fraction == 0) split.val_fraction = kValFractionForPatience;
  check_spec(spec, split);
  TrainingData data = make_data(x, y, options, split);
  std::size_t reported = 0;
  const auto progress = [&](const FitGroup& group) {
    while (options.on_epoch && reported < group.loss_curve(0).size())
      options.on_epoch(losses_of(group.loss_curve(0), reported++));
  };
  FitResult result = *mlptrain::fit(data, spec, {progress});
  std::ranges::copy(result.warnings, std::back_inserter(data.set.notes.warnings));
  return Regressor(std::make_shared<State>(State{std::move(result.model), data.devices.front().info().id(),
                                                 std::move(result.loss_curve), data.set.notes.warnings}));
}

Regressor Regressor::tune(RowsView x, RowsView y, const TuneOptions& options) {
  return tune_table(columns_of(x, "x"), columns_of(y, "y"), options);
}

Regressor Regressor::tune_table(const TableView& x, const TableView& y, const TuneOptions& options) {
  const auto unless_zero = [](auto value) { return value != 0 ? std::optional(value) : std::nullopt; };
  const TuneSpec spec = {
      options.time_limit, unless_zero(options.trials),   options.seed,           options.hidden,
      options.max_epochs, unless_zero(options.ensemble), options.choose_history, unless_zero(options.max_weights)};
  const SplitKind kind = is_second("split", options.split, "random", "tail") ? SplitKind::kTail : SplitKind::kRandom;
  const SplitOptions validation = {0, options.val_fraction, kind, options.seed};
  check_spec(spec, validation);
  TrainingData data = make_data(
      x, y, options, {0, 0, kind, options.seed, options.standardize, /*validated_later=*/true}, options.choose_history);
  std::vector<std::string> warnings = data.set.notes.warnings;
  bool stopped = false;
  const auto progress = [&](const std::string& stage, double share_done) {
    stopped = stopped || (options.on_progress && !options.on_progress(stage, share_done));
  };
  std::optional<TuneResult> result =
      mlptrain::tune(data, spec, options.val_fraction,
                     {.progress = progress,
                      .warning = [&](const std::string& text) { warnings.push_back(text); },
                      .should_stop = [&] { return stopped; }});
  if (!result) throw Error("tune was stopped before any network was trained");
  return Regressor(std::make_shared<State>(State{std::move(result->fit.model), data.devices.front().info().id(),
                                                 std::move(result->fit.loss_curve), warnings}));
}

Regressor Regressor::from_bytes(std::string_view bytes) {
  return Regressor(std::make_shared<State>(State{decode_model(std::string(bytes), "the model")}));
}

Regressor Regressor::load(const std::filesystem::path& path) {
  return Regressor(std::make_shared<State>(State{load_model(path)}));
}

std::string Regressor::to_bytes() const { return encode_model(state_->model); }
void Regressor::save(const std::filesystem::path& file) const { save_model(state_->model, file); }

std::vector<double> Regressor::predict(RowsView x, const InferenceOptions& options) const {
  const Model& model = state_->model;
  if (std::cmp_not_equal(x.columns, model.schema.inputs())) {
    throw InputError(fmt::format("x has {} columns, and the model takes {}", x.columns, model.schema.inputs()));
  }
  if (input_names() != feature_names())
    throw InputError("this model has levels, history or a calendar; use predict_table");
  return predict_table(columns_of(x, "x"), options);
}

std::vector<double> Regressor::predict_table(const TableView& x, const InferenceOptions& options) const {
  return predict_columns(state_->model, feature_names(), x, options).values;
}

Intervals Regressor::predict_interval(const TableView& x, double level, const InferenceOptions& options) const {
  const Calibration& calibration = state_->model.calibration;
  calibration.require(level);
  const Prediction prediction = predict_columns(state_->model, feature_names(), x, options);
  auto [lower, upper] = calibration.bounds(prediction, level);
  return {prediction.values, std::move(lower), std::move(upper)};
}

std::vector<std::string> Regressor::feature_names() const {
  std::vector<std::string> names;
  for (const InputSource& source : state_->model.schema.sources()) names.push_back(source.name);
  return names;
}

std::vector<std::string> Regressor::input_names() const { return state_->model.schema.input_names(); }
std::vector<std::string> Regressor::target_names() const { return names_of(state_->model.schema.targets); }
std::string Regressor::trained_on() const { return state_->trained_on; }
std::vector<std::string> Regressor::warnings() const { return state_->warnings; }

std::vector<EpochLosses> Regressor::history() const {
  std::vector<EpochLosses> losses(state_->history.size());
  for (std::size_t i = 0; i < losses.size(); ++i) losses[i] = losses_of(state_->history, i);
  return losses;
}

}  // namespace mlptrain
