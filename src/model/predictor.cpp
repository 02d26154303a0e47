#include "model/predictor.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "core/setting.hpp"
#include "features/log_advice.hpp"
#include "features/target_past.hpp"
#include "mlptrain/error.hpp"
#include "model/late_results.hpp"
#include "table/column_type.hpp"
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

TimeUse time_use(const Schema& schema, const Span& adapt) {
  return std::max(time_use_of(schema), adapt == Span() ? TimeUse::kLabels : TimeUse::kOrder);
}

Span target_delay_of(const Schema& schema) {
  const HistoryOptions own = history_options_of(schema);
  Span delay(own.target_delay);
  delay.seconds = own.target_delay_seconds;
  return delay;
}

void require_known_by_then(const Schema& schema, const Span& adapt) {
  const HistoryOptions own = history_options_of(schema);
  const double seconds =
      own.target_delay_seconds > 0 ? own.target_delay_seconds : own.target_delay * schema.keys.interval;
  if (adapt.seconds > 0 ? adapt.seconds >= seconds : adapt.rows >= own.target_delay) return;
  throw InputError(fmt::format("{} is shorter than the model's {}, so it would use values that are not known yet",
                               setting("adapt"), setting("target_delay")));
}

// Leaves only these rows of a table that has `all_rows`. They ascend.
template <class Value>
void keep_only(std::vector<Value>& table, std::size_t all_rows, const std::vector<RowIndex>& rows) {
  const std::size_t width = table.size() / all_rows;
  for (std::size_t i = 0; i < rows.size() * width; ++i) table[i] = table[rows[i / width] * width + i % width];
  table.resize(rows.size() * width);
}

}  // namespace

Prediction predict(const Model& model, const Device& device, const Dataset& encoded) {
  std::vector<RowIndex> rows(encoded.rows);
  std::iota(rows.begin(), rows.end(), 0);
  std::map<const InputMap*, std::pair<Dataset, std::unique_ptr<ResidentData>>> prepared;
  return combine_members(model, rows.size(), [&](std::size_t member) {
    const Network& network = model.members[member];
    const InputMap* map = network.shape.input_map.get();
    auto& [copy, resident] = prepared[map];
    if (!resident && map != nullptr) copy = map->apply(encoded);
    if (!resident) resident = make_resident(device, map != nullptr ? copy : encoded);
    return resident->predict(network.shape, network.weights, rows);
  });
}

Predictor::Predictor(const Model& model, Device device, PredictorOptions options)
    : model_(model),
      device_(std::move(device)),
      options_(std::move(options)),
      follows_rows_(model.schema.follows_rows() || adapts()),
      delay_(adapts() ? options_.adapt : target_delay_of(model.schema)),
      keys_(options_.keys, time_use(model.schema, options_.adapt), device_.threads),
      encoder_(model.schema, options_.strict, device_.threads, /*in_parts=*/true),
      live_times_(options_.keys, time_use(model.schema, options_.adapt), 1) {
  if (options_.interval) model.calibration.require(*options_.interval);
  if (adapts()) require_known_by_then(model.schema, options_.adapt);
  for (std::size_t t = 0; adapts() && t < model.schema.targets.size(); ++t)
    adapters_.emplace_back(model.schema, t, options_.adapt, options_.interval.value_or(kUsualLevel));
  if (options_.earlier == nullptr) return;
  keys_.last_time_of = [this](std::string_view group) -> double {
    const GroupState state = earlier_state(group);
    const auto clock = static_cast<std::size_t>(encoder_.state_lists()) + 1;
    if (state.size() > clock && !state[clock].empty()) return state[clock].front();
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

Predictor::OnlineState& Predictor::online(std::int32_t group) {
  if (group >= std::ssize(online_)) online_.resize(group + 1);
  return online_[group];
}

// The Predictor's own lists follow the encoder's.
GroupState Predictor::state(std::int32_t group) {
  GroupState lists = encoder_.state(group);
  const OnlineState& own = online(group);
  if (own.fed_back.empty() && own.times.empty() && own.adaptation.empty()) return lists;
  lists.insert(lists.end(), {own.fed_back, own.last_clock, own.times});
  lists.insert(lists.end(), own.adaptation.begin(), own.adaptation.end());
  return lists;
}

void Predictor::set_state(std::int32_t group, GroupState state) {
  const std::ptrdiff_t first = encoder_.state_lists();
  online(group) =
      std::ssize(state) < first + 3
          ? OnlineState()
          : OnlineState{state[first], state[first + 1], state[first + 2], {state.begin() + first + 3, state.end()}};
  encoder_.set_state(group, std::move(state));
}

void Predictor::store_state() {
  if (!follows_rows_) return;
  for (std::size_t group = 0; group < groups_begun_; ++group)
    (*options_.earlier)[group_names()[group]] = state(static_cast<std::int32_t>(group));
  for (const auto& [name, group] : live_groups_) (*options_.earlier)[name] = state(group.slot);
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

// This and the two below need answers_ to hold every row of the table.
void Predictor::run_in_order(const Table& table) {
  if (!row_model_) row_model_.emplace(model_);
  const std::size_t inputs = answers_.encoded.inputs;
  answers_.prediction = model_.blank_prediction(table.rows);
  for (std::int64_t place = 0; place < table.rows; ++place) {
    const RowIndex row = table.keys.row_at(place);
    answers_.prediction.set_row(row, row_model_->predict(std::span(answers_.encoded.x).subspan(row * inputs, inputs),
                                                         online(table.keys.group_of(row)).fed_back));
  }
}

void Predictor::adapt_in_order(const Table& table, const std::optional<TimeFormat>& time) {
  const Schema& schema = model_.schema;
  const bool follows_clock = options_.adapt.seconds > 0;
  if (follows_clock && (!time || time->kind == TimeKind::kNumber || table.keys.clock.empty())) {
    throw InputError(fmt::format("{}: a duration needs a column of dates or times of day; give rows instead, or see {}",
                                 setting("adapt"), setting("time")));
  }
  const std::size_t targets = model_.outputs(), inputs = answers_.encoded.inputs;
  const auto measured = std::span(table.columns).subspan(schema.features.size());
  std::vector<bool> is_known_now(targets);
  for (std::size_t t = 0; t < targets; ++t) is_known_now[t] = holds_known_values(measured[t], schema.targets[t]);
  answers_.unadapted = answers_.prediction.values;
  for (std::int64_t place = 0; place < table.rows; ++place) {
    const RowIndex row = table.keys.row_at(place);
    OnlineState& own = online(table.keys.group_of(row));
    own.adaptation.resize(targets);
    double elapsed = follows_clock ? 0 : 1;
    if (const double clock = table.keys.clock.empty() ? NAN : table.keys.clock[row]; !std::isnan(clock) && time) {
      const double step =
          own.last_clock.empty() ? 0 : time_between(own.last_clock.front(), clock, time->kind, time->has_offsets);
      if (follows_clock && step > 0) elapsed = step;
      if (!(step < 0) || !follows_clock) own.last_clock = {clock};
    }
    for (std::size_t t = 0, at = row * targets; t < targets; ++t, ++at) {
      AdaptedRow each = {std::span(answers_.encoded.x).subspan(row * inputs, inputs),
                         elapsed,
                         measured[t].cells[row],
                         is_known_now[t],
                         answers_.unadapted[at],
                         options_.interval ? answers_.margins[at] : Margins(),
                         own.times.size()};
      adapters_[t].correct(own.adaptation[t], each);
      answers_.prediction.values[at] = each.predicted;
      if (options_.interval) answers_.margins[at] = each.margins;
      for (std::size_t k = 0, levels = answers_.prediction.levels(); k < levels; ++k)
        answers_.prediction.quantiles[(row * levels + k) * targets + t] += each.predicted - answers_.unadapted[at];
    }
  }
}

void Predictor::keep_rows(const std::vector<RowIndex>& rows) {
  const std::size_t all = answers_.rows.size();
  for (std::vector<double>* each :
       {&answers_.actual, &answers_.prediction.values, &answers_.prediction.spreads, &answers_.prediction.quantiles,
        &answers_.bounds.lower, &answers_.bounds.upper, &answers_.unadapted})
    keep_only(*each, all, rows);
  keep_only(answers_.margins, all, rows);
  keep_only(answers_.numbers, all, rows);
  keep_only(answers_.encoded.x, all, rows);
  keep_only(answers_.encoded.y, all, rows);
  answers_.encoded.rows = std::ssize(rows);
  answers_.rows = rows;
}

// Adapts the predictions and adds their bounds, as far as either was asked for.
void Predictor::correct(const Table& table, const RowMarks& marks, const std::optional<TimeFormat>& time) {
  if (options_.interval) answers_.margins = model_.calibration.margins(answers_.prediction, *options_.interval, marks);
  const bool expects_results = delay_ != Span() && (!live_groups_.empty() || options_.earlier != nullptr);
  for (std::int64_t place = 0; expects_results && time && place < std::ssize(table.keys.clock); ++place) {
    const RowIndex row = table.keys.row_at(place);
    remember_time(online(table.keys.group_of(row)).times, table.keys.clock[row], time->kind, delay_);
  }
  if (adapts()) adapt_in_order(table, time);
  if (!options_.interval) return;
  auto& [lower, upper] = answers_.bounds = {answers_.prediction.values, answers_.prediction.values};
  for (std::size_t i = 0; i < lower.size(); ++i) {
    lower[i] -= answers_.margins[i].below;
    upper[i] += answers_.margins[i].above;
  }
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
  if (model_.schema.has_history() || adapts()) check_steps(table);
  for (; follows_rows_ && options_.earlier != nullptr && groups_begun_ < group_names().size(); ++groups_begun_)
    set_state(static_cast<std::int32_t>(groups_begun_), earlier_state(group_names()[groups_begun_]));
  const std::vector<RowIndex> answered = answers_.rows = encoder_.prepare(table, options_.scores);
  // A row that is not scored still has a prediction for later rows to go on from.
  const bool has_feedback = model_.schema.has_feedback();
  if (has_feedback || adapts()) {
    answers_.rows.resize(table.rows);
    std::iota(answers_.rows.begin(), answers_.rows.end(), 0);
  }
  encode(table);
  has_feedback ? run_in_order(table)
               : (void)(answers_.prediction = mlptrain::predict(model_, device_, answers_.encoded));
  require_finite(model_, answers_);
  RowMarks marks = encoder_.examiner(table).marks(answers_.rows, device_.threads);
  correct(table, marks, keys_.time_format());
  if (answered.size() < answers_.rows.size()) {
    keep_only(marks, answers_.rows.size(), answered);
    keep_rows(answered);
  }
  answers_.weights.clear();
  for (std::size_t i = 0; table.weights && i < answered.size(); ++i)
    answers_.weights.push_back(table.weights->cells[answered[i]]);
  for (const std::uint8_t each : marks) statuses_.add(each);
  return answers_;
}

std::size_t Predictor::most_live_groups() const {
  constexpr std::size_t kLeast = 64, kMost = 10'000, kMostHistoryValues = 8 << 20, kMostAdaptationValues = 64 << 20;
  std::size_t most = kMostHistoryValues / (1 + model_.schema.state_size());
  if (adapts()) {
    const std::size_t rows = std::max(kLeastOpenRows, kOpenDelays * delay_.rows);
    most = std::min(most, kMostAdaptationValues / (adapters_.size() * adapters_.front().state_size(2 * rows)));
  }
  return std::clamp(most, kLeast, kMost);
}

std::int32_t Predictor::live_slot(std::string_view name) {
  constexpr std::size_t kMostNameBytes = 256;
  name = name.substr(0, kMostNameBytes);
  if (const auto found = live_groups_.find(name); found != live_groups_.end()) {
    live_recency_.splice(live_recency_.end(), live_recency_, found->second.in_recency);
    return found->second.slot;
  }
  auto slot = static_cast<std::int32_t>(live_groups_.size());
  if (live_groups_.size() == most_live_groups()) {
    slot = live_groups_.extract(live_recency_.front()).mapped().slot;
    if (options_.earlier != nullptr) options_.earlier->erase(live_recency_.front());
    live_recency_.pop_front();
  }
  set_state(slot, earlier_state(name));
  live_groups_.emplace(name, LiveGroup{slot, live_recency_.emplace(live_recency_.end(), name)});
  return slot;
}

void Predictor::take_late_result(const Table& row, std::int32_t group) {
  const Schema& schema = model_.schema;
  if (delay_ != Span()) {
    const auto measured = std::span(row.columns).subspan(schema.features.size());
    for (const TableColumn& column : measured) require_numbers(row, column, /*allow_booleans=*/false);
    OnlineState& own = online(group);
    const SampleAge age =
        age_of_sample(own.times, row.keys.clock.front(), live_times_.format()->kind, schema.keys.interval);
    encoder_.add_late_result(group, row, age);
    for (std::size_t t = 0; t < std::min(adapters_.size(), own.adaptation.size()); ++t)
      adapters_[t].add_late_result(own.adaptation[t], age.rows, measured[t].cells[0]);
  }
  answers_ = {};
  answers_.statuses.push_back(kLateResultStatus);
  ++rows_;
}

const Answers& Predictor::predict_live(Table& row) {
  options_.with_statuses = true;
  live_times_.read_live(row);
  bool is_late = false;
  if (follows_rows_) {
    const std::int32_t slot = live_slot(row.group_cells.empty() ? "" : row.group_cells[0]);
    if (!row.group_cells.empty() || slot > 0) row.keys.groups = {slot};
    if (const std::optional<TimeFormat>& time = live_times_.format(); time && !row.keys.clock.empty()) {
      const std::vector<double>& adapted = online(slot).last_clock;
      const double last = adapts() && !adapted.empty() ? adapted.front() : encoder_.last_time(slot);
      if (is_late_result(model_.schema, row, last, online(slot).times, time->kind)) {
        take_late_result(row, slot);
        return answers_;
      }
      is_late = model_.schema.has_history() &&
                time_between(encoder_.last_time(slot), row.keys.clock.front(), time->kind, time->has_offsets) < 0;
    }
  }
  answers_.rows = encoder_.prepare(row, /*needs_targets=*/false);
  encode(row);
  if (is_late) {
    const std::string status(answers_.statuses[0]);
    answers_.statuses = {};
    answers_.statuses.push_back((status == "ok" ? "" : status + " | ") + "out of order: " + options_.keys.time_name());
  }

  run_in_order(row);
  if (std::ranges::any_of(answers_.prediction.values, is_not_finite)) throw InputError("the prediction overflows");
  correct(row, RowMarks(1, answers_.statuses[0] == "ok" ? 0 : 1), live_times_.format());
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
  if (const std::string lacking = options_.interval ? describe_unbounded(model_, *options_.interval) : "";
      !lacking.empty())
    notes.warnings.push_back(lacking);
  if (statuses_.marked() == 0) return;
  const std::string of_bounds = options_.interval ? ", and get no bounds" : "";
  if (options_.scores) {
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
  while (std::optional<Table> table = reader.next()) {
    const Answers& answers = predictor.predict(*table);
    if (reader.lacks_group()) require_one_machine(reader.keys(), *table);
    use(*table, answers);
  }
  DataNotes notes = reader.notes();
  predictor.add_notes(notes);
  return notes;
}

}  // namespace mlptrain
