#include "model/predictor.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "core/setting.hpp"
#include "features/log_advice.hpp"
#include "mlptrain/error.hpp"
#include "table/words.hpp"

namespace mlptrain {
namespace {

bool is_not_finite(double value) { return !std::isfinite(value); }

// The message names the row, and the input that lies farthest out.
void require_finite(const Model& model, const Answers& answers) {
  const std::vector<double>& values = answers.prediction.values;
  const auto found = std::ranges::find_if(values, is_not_finite);
  if (found == values.end()) return;
  const std::size_t row = (found - values.begin()) / model.outputs();
  const auto inputs = std::span(answers.encoded.x).subspan(row * answers.encoded.inputs, answers.encoded.inputs);
  const auto farthest = std::ranges::max_element(inputs, {}, [](float value) { return std::abs(value); });
  throw InputError(fmt::format(
      "data row {}: the prediction overflows, since {} lies too far outside the training rows. If its value marks a "
      "missing one, name it with {}",
      answers.numbers[row], quote(model.schema.input_names()[farthest - inputs.begin()]), setting("na")));
}

// A live stream keeps the history of so many groups.
std::size_t most_live_groups(const Schema& schema) {
  constexpr std::size_t kLeast = 64, kMost = 10'000, kMostHistoryValues = 8 << 20;
  return std::clamp(kMostHistoryValues / (1 + schema.state_size()), kLeast, kMost);
}

}  // namespace

Prediction predict(const Model& model, const Device& device, const Dataset& encoded) {
  std::vector<RowIndex> rows(encoded.rows);
  std::iota(rows.begin(), rows.end(), 0);
  return rows.empty() ? Prediction() : predict(model, *make_resident(device, encoded), rows);
}

Predictor::Predictor(const Model& model, Device device, PredictorOptions options)
    : model_(model),
      device_(std::move(device)),
      options_(std::move(options)),
      keys_(options_.keys, time_use_of(model.schema), device_.threads),
      encoder_(model.schema, options_.strict, device_.threads, /*in_parts=*/true) {
  if (options_.interval) model.calibration.require(*options_.interval);
}

// The caller has set answers_.rows.
void Predictor::encode(const Table& table) {
  answers_.encoded.rows = 0;
  answers_.actual.clear();
  encoder_.encode(table, answers_.rows, answers_.encoded, answers_.actual);
  if (options_.with_statuses) answers_.statuses = encoder_.statuses(table, answers_.rows);
  answers_.numbers.clear();
  for (const RowIndex row : answers_.rows) answers_.numbers.push_back(rows_ + row + 1);
  rows_ += table.rows;
}

void Predictor::add_bounds(const RowMarks& marks) {
  answers_.half_widths = model_.calibration.half_widths(answers_.prediction, *options_.interval, marks);
  auto& [lower, upper] = answers_.bounds = {answers_.prediction.values, answers_.prediction.values};
  std::ranges::transform(lower, answers_.half_widths, lower.begin(), std::minus());
  std::ranges::transform(upper, answers_.half_widths, upper.begin(), std::plus());
  rows_without_bounds_ += std::ranges::count(marks, 1);
}

const Answers& Predictor::predict(Table& table) {
  keys_.read(table);
  if (model_.schema.has_history() && !table.time_cells.empty()) {
    if (keys_.late_row() > 0) {
      throw InputError(fmt::format(
          "{}: data row {} is earlier than rows that have been answered, whose history it belongs to. Sort the rows by "
          "time, or give them as a file",
          table.name, keys_.late_row()));
    }
    if (sampling_.warnings.empty() && keys_.time_format())
      check_sampling(table, model_.schema.keys, keys_.time_format()->kind, sampling_);
  }
  answers_.rows = encoder_.usable_rows(table);
  encode(table);
  answers_.prediction = mlptrain::predict(model_, device_, answers_.encoded);
  require_finite(model_, answers_);
  if (options_.interval) add_bounds(encoder_.marks(table, answers_.rows));
  return answers_;
}

Predictor::LiveGroup& Predictor::live_group(std::string_view name) {
  constexpr std::size_t kMostNameBytes = 256;
  name = name.substr(0, kMostNameBytes);
  if (const auto found = live_groups_.find(name); found != live_groups_.end()) return found->second;
  auto slot = static_cast<std::int32_t>(live_groups_.size());
  if (live_groups_.size() == most_live_groups(model_.schema)) {
    const auto oldest =
        std::ranges::min_element(live_groups_, {}, [](const auto& each) { return each.second.last_row; });
    slot = oldest->second.slot;
    live_groups_.erase(oldest);
    encoder_.restart_history(slot);
  }
  return live_groups_.emplace(name, LiveGroup{slot, rows_, -HUGE_VAL}).first->second;
}

// Checks each run of steps as a batch checks its rows, until there is a warning.
void Predictor::check_live_sampling(double step) {
  constexpr std::size_t kRunOfSteps = 40;
  if (!sampling_.warnings.empty() || !std::isfinite(step)) return;
  live_times_.push_back(live_times_.empty() ? 0 : live_times_.back() + step);
  if (live_times_.size() <= kRunOfSteps) return;
  Table steps = {"the stream", 0, std::ssize(live_times_), {}};
  steps.keys.times = std::exchange(live_times_, {});
  check_sampling(steps, model_.schema.keys, live_time_format_.value().kind, sampling_);
}

const Answers& Predictor::predict_live(Table& row) {
  const Schema& schema = model_.schema;
  options_.with_statuses = true;
  answers_.rows = encoder_.usable_rows(row);
  double time = NAN;
  if (!row.time_cells.empty() && time_use_of(schema) != TimeUse::kLabels) {
    const Times times =
        parse_times(row.time_cells.text, live_time_format_, options_.keys.date_order, row.text_format.decimal_mark, 1);
    time = times.instants.front();
    if (!std::isnan(time)) live_time_format_ = times.format;
    row.keys.wall_clock = times.wall_clock.empty() ? times.instants : times.wall_clock;
  }
  LiveGroup* group = schema.has_history() ? &live_group(row.group_cells.empty() ? "" : row.group_cells[0]) : nullptr;
  if (group != nullptr) row.keys.groups = {group->slot};
  encode(row);
  if (group != nullptr) group->last_row = rows_;
  if (const double step = group != nullptr && !std::isnan(time) ? time - std::exchange(group->last_time, time) : NAN;
      step < 0) {
    const std::string status(answers_.statuses[0]);
    answers_.statuses = {};
    answers_.statuses.push_back((status == "ok" ? "" : status + " | ") + "out of order: " + options_.keys.time_name());
  } else {
    check_live_sampling(step);
  }

  for (std::size_t i = live_networks_.size(); i < model_.members.size(); ++i)
    live_networks_.push_back(make_row_predictor(answers_.encoded, model_.members[i].shape, model_.members[i].weights));
  answers_.prediction = combine_members(model_, 1, [&](std::size_t member) {
    std::vector<float> outputs(model_.outputs());
    live_networks_[member](outputs.data());
    return outputs;
  });
  if (std::ranges::any_of(answers_.prediction.values, is_not_finite)) throw InputError("the prediction overflows");
  if (options_.interval) add_bounds(RowMarks(1, answers_.statuses[0] == "ok" ? 0 : 1));
  return answers_;
}

KeyColumns Predictor::keys() const {
  KeyColumns keys = options_.keys;
  if (!keys_.time_format()) keys.time.clear();
  if (keys_.time_format()) keys.date_order = keys_.time_format()->order;
  return keys;
}

void Predictor::add_notes(DataNotes& notes) const {
  keys_.add_notes(notes);
  std::ranges::copy(sampling_.warnings, std::back_inserter(notes.warnings));
  encoder_.add_notes(notes);
  if (rows_without_bounds_ == 0) return;
  notes.warnings.push_back(fmt::format(
      "No bounds for {} with a filled cell, an unseen level or a value out of range: they would not hold there.",
      counted(rows_without_bounds_, "row")));
}

DataNotes BatchPredictor::run(const std::function<void(const Table&, const Answers&)>& use) {
  while (std::optional<Table> table = reader.next()) use(*table, predictor.predict(*table));
  DataNotes notes = reader.notes();
  predictor.add_notes(notes);
  return notes;
}

}  // namespace mlptrain
