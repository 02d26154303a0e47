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
      follows_rows_(model.schema.follows_rows()),
      keys_(options_.keys, time_use_of(model.schema), device_.threads),
      encoder_(model.schema, options_.strict, device_.threads, /*in_parts=*/true),
      live_times_(options_.keys, time_use_of(model.schema), 1) {
  if (options_.interval) model.calibration.require(*options_.interval);
  if (options_.earlier == nullptr) return;
  keys_.last_time_of = [this](std::string_view group) {
    const GroupState state = earlier_state(group);
    return state.empty() ? NAN : LogTracker::last_time(state.front());
  };
}

GroupState Predictor::earlier_state(std::string_view group) const {
  if (options_.earlier == nullptr) return {};
  const auto found = options_.earlier->find(group);
  return found == options_.earlier->end() ? GroupState() : found->second;
}

void Predictor::forget_live_rows() {
  live_groups_.clear();
  live_recency_.clear();
}

void Predictor::store_state() {
  if (!follows_rows_) return;
  for (std::size_t group = 0; group < groups_begun_; ++group)
    (*options_.earlier)[group_names()[group]] = encoder_.state(static_cast<std::int32_t>(group));
  for (const auto& [name, group] : live_groups_) (*options_.earlier)[name] = encoder_.state(group.slot);
}

void Predictor::encode(const Table& table) {
  answers_.encoded.rows = 0;
  answers_.actual.clear();
  encoder_.encode(table, answers_.rows, answers_.encoded, answers_.actual);
  answers_.statuses = {};
  for (std::size_t i = 0; i < answers_.rows.size() && options_.with_statuses; ++i)
    answers_.statuses.push_back(encoder_.examiner(table).status(answers_.rows[i]));
  answers_.numbers.clear();
  for (const RowIndex row : answers_.rows) answers_.numbers.push_back(rows_ + row + 1);
  rows_ += table.rows;
}

void Predictor::add_bounds(const RowMarks& marks) {
  answers_.half_widths = model_.calibration.half_widths(answers_.prediction, *options_.interval, marks);
  auto& [lower, upper] = answers_.bounds = {answers_.prediction.values, answers_.prediction.values};
  std::ranges::transform(lower, answers_.half_widths, lower.begin(), std::minus());
  std::ranges::transform(upper, answers_.half_widths, upper.begin(), std::plus());
}

void Predictor::check_steps(const Table& table) {
  if (keys_.late_row() > 0) {
    throw InputError(fmt::format(
        "{}: data row {} is earlier than rows that have been answered, whose history it belongs to. Sort the rows by "
        "time, or give them as one file; a state from later rows cannot serve them",
        table.name, keys_.late_row()));
  }
  if (!keys_.time_format()) return;
  const Sampling sampling(table, keys_.time_format()->kind);
  require_even_steps(model_.schema, table, sampling);
  if (sampling.differs_from(model_.schema.keys.interval)) encoder_.follow_clock();
}

const Answers& Predictor::predict(Table& table) {
  keys_.read(table);
  if (model_.schema.has_history()) check_steps(table);
  for (; follows_rows_ && options_.earlier != nullptr && groups_begun_ < group_names().size(); ++groups_begun_)
    encoder_.set_state(static_cast<std::int32_t>(groups_begun_), earlier_state(group_names()[groups_begun_]));
  answers_.rows = encoder_.prepare(table);
  encode(table);
  answers_.prediction = mlptrain::predict(model_, device_, answers_.encoded);
  require_finite(model_, answers_);
  const RowMarks marks = encoder_.examiner(table).marks(answers_.rows, device_.threads);
  for (const std::uint8_t each : marks) statuses_.add(each);
  is_scored_ = !answers_.actual.empty();
  if (options_.interval) add_bounds(marks);
  return answers_;
}

std::int32_t Predictor::live_slot(std::string_view name) {
  constexpr std::size_t kMostNameBytes = 256;
  name = name.substr(0, kMostNameBytes);
  if (const auto found = live_groups_.find(name); found != live_groups_.end()) {
    live_recency_.splice(live_recency_.end(), live_recency_, found->second.in_recency);
    return found->second.slot;
  }
  auto slot = static_cast<std::int32_t>(live_groups_.size());
  if (live_groups_.size() == most_live_groups(model_.schema)) {
    slot = live_groups_.extract(live_recency_.front()).mapped().slot;
    if (options_.earlier != nullptr) options_.earlier->erase(live_recency_.front());
    live_recency_.pop_front();
  }
  encoder_.set_state(slot, earlier_state(name));
  live_groups_.emplace(name, LiveGroup{slot, live_recency_.emplace(live_recency_.end(), name)});
  return slot;
}

const Answers& Predictor::predict_live(Table& row) {
  options_.with_statuses = true;
  live_times_.read_live(row);
  bool is_late = false;
  if (follows_rows_) {
    const std::int32_t slot = live_slot(row.group_cells.empty() ? "" : row.group_cells[0]);
    if (!row.group_cells.empty() || slot > 0) row.keys.groups = {slot};
    is_late = !row.keys.clock.empty() && live_times_.format() && model_.schema.has_history() &&
              time_between(encoder_.last_time(slot), row.keys.clock.front(), live_times_.format()->kind,
                           live_times_.format()->has_offsets) < 0;
  }
  answers_.rows = encoder_.prepare(row);
  encode(row);
  if (is_late) {
    const std::string status(answers_.statuses[0]);
    answers_.statuses = {};
    answers_.statuses.push_back((status == "ok" ? "" : status + " | ") + "out of order: " + options_.keys.time_name());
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
  encoder_.add_notes(notes);
  if (statuses_.marked() == 0) return;
  const std::string of_bounds = options_.interval ? ", and get no bounds" : "";
  if (is_scored_) {
    notes.facts.push_back(fmt::format("Not ok, but scored like the others{}: {}.",
                                      options_.interval ? " except for their bounds" : "", statuses_.text()));
  } else if (!options_.with_statuses) {
    notes.warnings.push_back(fmt::format("{} are not ok{}; {} says which.{}", statuses_.text(), of_bounds,
                                         setting("status"),
                                         statuses_.of(kWarmingUp) > 0 && options_.earlier == nullptr
                                             ? fmt::format(" To go on from earlier rows, use {}.", setting("state"))
                                             : ""));
  }
}

DataNotes BatchPredictor::run(const std::function<void(const Table&, const Answers&)>& use) {
  while (std::optional<Table> table = reader.next()) use(*table, predictor.predict(*table));
  DataNotes notes = reader.notes();
  predictor.add_notes(notes);
  return notes;
}

}  // namespace mlptrain
