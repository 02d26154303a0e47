#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "data/training_set.hpp"
#include "engines/backend.hpp"
#include "mlptrain/mlptrain.hpp"
#include "model/model.hpp"
#include "train/options.hpp"
#include "train/outcome.hpp"
#include "train/trainer.hpp"

namespace mlptrain {
namespace {

constexpr std::size_t kBlockValues = 1 << 22;  // Predictions are made a block of inputs at a time.

std::size_t count_rows(RowsView table, const char* name) {
  if (table.columns == 0 || table.values.size() % table.columns != 0) {
    throw InputError(
        fmt::format("{} holds {} values, which are not whole rows of {}", name, table.values.size(), table.columns));
  }
  return table.values.size() / table.columns;
}

std::vector<std::string> column_names(std::vector<std::string> given, std::size_t columns, const char* table) {
  if (!given.empty() && given.size() != columns) {
    throw InputError(fmt::format("{} has {} columns, but {} names were given for them", table, columns, given.size()));
  }
  while (given.size() < columns) given.push_back(table + std::to_string(given.size() + 1));
  return given;
}

TrainOptions train_options(const FitOptions& fit) {
  TrainOptions options;
  options.hidden = fit.hidden;
  options.ensemble = fit.ensemble;
  options.settings = {.seed = fit.seed,
                      .epochs = fit.epochs,
                      .batch_size = fit.batch_size,
                      .learning_rate = fit.learning_rate,
                      .dropout = fit.dropout,
                      .weight_decay = fit.weight_decay,
                      .patience = fit.patience};
  options.data.split = {.test_fraction = 0, .standardize = fit.standardize};
  options.compute = {.device = fit.device, .precision = parse_precision(fit.precision), .threads = fit.threads};
  const Flags flags = train_flags(options);
  Flag(find_flag(flags, "schedule")).assign({fit.schedule});
  apply_dependent_defaults(options, flags);
  if (fit.val_fraction != 0) options.data.split.val_fraction = fit.val_fraction;
  check_options(options);
  return options;
}

// Appends a raw row as the network sees it.
void encode_row(const Schema& schema, const double* values, std::vector<float>& encoded) {
  for (const Column& column : schema.features) {
    const std::span inputs(values, column.scaling.size());
    const bool missing = !std::ranges::all_of(inputs, [](double value) { return std::isfinite(value); });
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      const double fill = column.kind == ColumnKind::kCategory ? static_cast<double>(column.fill == i) : column.fill;
      encoded.push_back(
          static_cast<float>(((missing ? fill : inputs[i]) - column.scaling[i].offset) / column.scaling[i].scale));
    }
    values += inputs.size();
  }
}

}  // namespace

struct Regressor::State {
  Model model;
  std::string trained_on;
};

Regressor::Regressor(std::shared_ptr<const State> state) : state_(std::move(state)) {}

Regressor Regressor::fit(RowsView x, RowsView y, const FitOptions& fit_options) {
  if (const std::size_t rows = count_rows(x, "x"); rows != count_rows(y, "y") || rows == 0) {
    throw InputError(
        fmt::format("x has {} rows and y has {}; they need the same number, and not 0", rows, count_rows(y, "y")));
  }
  const TrainOptions options = train_options(fit_options);
  const Device device = choose_device(options.compute);
  const TrainingSet set = make_training_set(x.values, y.values, column_names(fit_options.feature_names, x.columns, "x"),
                                            column_names(fit_options.target_names, y.columns, "y"), options.data.split);
  const Shape shape = network_shape(set, options.hidden);
  const EngineChoice choice = choose_engine(options.compute, device, shape, set.data, is_standardized(set.schema));
  const std::unique_ptr<ResidentData> data = make_resident(device, set.data);
  Trainer trainer(*data, choice, shape, make_members(options, set));

  std::vector<EpochRecord> history;
  trainer.run([&] {
    require_not_diverged(trainer.tracks(), set.schema);
    auto told = std::ssize(history);
    if (fit_options.on_epoch) extend_history(history, trainer.tracks(), set.schema);
    for (; told < std::ssize(history); ++told)
      fit_options.on_epoch({told + 1, history[told].train_loss, history[told].val_loss});
    return Next::kGoOn;
  });
  return Regressor(std::make_shared<State>(make_outcome(trainer, 0, options.ensemble, set, *data).model, device.id()));
}

Regressor Regressor::load(const std::filesystem::path& path) {
  return Regressor(std::make_shared<State>(load_model(path), ""));
}

void Regressor::save(const std::filesystem::path& file) const { save_model(state_->model, file); }

std::vector<double> Regressor::predict(RowsView x, const InferenceOptions& options) const {
  const Model& model = state_->model;
  if (std::cmp_not_equal(x.columns, model.shape.inputs)) {
    throw InputError(fmt::format("x has {} columns, and the model takes {}", x.columns, model.shape.inputs));
  }
  const std::size_t total = count_rows(x, "x"), block_rows = kBlockValues / x.columns;
  const Device device = choose_device({.device = options.device, .threads = options.threads});
  std::vector<double> predicted;
  for (std::size_t first = 0; first < total; first += block_rows) {
    std::vector<RowIndex> rows(std::min(block_rows, total - first));
    std::iota(rows.begin(), rows.end(), 0);
    Dataset block{std::ssize(rows), model.shape.inputs, model.shape.outputs, {}, {}};
    for (const RowIndex row : rows) encode_row(model.schema, &x.values[(first + row) * x.columns], block.x);
    const std::vector<double> outputs = mlptrain::predict(model, *make_resident(device, block), rows);
    predicted.insert(predicted.end(), outputs.begin(), outputs.end());
  }
  return predicted;
}

std::vector<std::string> Regressor::input_names() const { return state_->model.schema.input_names(); }

std::vector<std::string> Regressor::target_names() const {
  std::vector<std::string> names;
  for (const Column& target : state_->model.schema.targets) names.push_back(target.name);
  return names;
}

std::string Regressor::trained_on() const { return state_->trained_on; }

}  // namespace mlptrain
