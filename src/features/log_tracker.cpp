#include "features/log_tracker.hpp"

#include <algorithm>
#include <cmath>

namespace mlptrain {
namespace {

// A group's state is these, and then kPerFeature numbers for each tracked feature.
enum StatePlace { kLastTime, kAge, kUnevenLeft, kFirstFeature };
enum FeaturePlace { kLastValue, kSinceValue, kMarkedLeft, kPerFeature };

}  // namespace

LogRules::LogRules(const Schema& schema) : has_history(schema.features.size()) {
  constexpr double kShareOfGroup = 0.25, kEarlierWarmUp = 50, kFeedbackWarmUp = 200;
  double delay = 0, settling = 0;
  for (const Transform& each : schema.transforms) {
    if (each.kind->state_size(each) > 0 && !schema.reads_target(each)) has_history[each.source] = true;
    if (each.kind == &kAverages)
      std::tie(shortest_span, longest_span) = std::pair(each.parameters.front(), each.parameters.back());
    if (each.kind == &kLags) longest_lag = each.parameters.back();
    if (each.kind == &kMeasured) delay = each.parameters.front();
    if (each.kind == &kFeedback) std::tie(padded_rows, settling) = std::pair(each.parameters.front(), kFeedbackWarmUp);
  }
  padded_rows = std::max(padded_rows, longest_lag);
  // A model that was trained on many starts has learned what its long averages mean soon after one.
  const KeyColumns& keys = schema.keys;
  const double learned = keys.group_rows > 0 ? std::ceil(kShareOfGroup * static_cast<double>(keys.group_rows))
                         : keys.has_groups() ? kEarlierWarmUp
                                             : HUGE_VAL;
  warm_up = std::max({padded_rows, delay, std::min(std::max(longest_span, settling), learned)});
  long_gap = std::max(kLeastGap, longest_span / 2);
  longest_step = std::max(kUneven, (1 + kJitter) * keys.common_gap);
  uneven_rows = std::max(longest_lag, keys.earlier_rules ? std::min(longest_span, kLeastGap) : 0);
}

LogTracker::LogTracker(const Schema& schema, bool in_parts)
    : schema_(schema),
      rules_(schema),
      in_parts_(in_parts),
      follows_rows_(schema.follows_rows()),
      follows_clock_(!schema.keys.earlier_rules) {
  for (std::size_t i = 0; i < schema.features.size(); ++i) {
    if (schema.features[i].is_held || rules_.has_history[i]) tracked_.push_back(i);
  }
}

std::vector<double>& LogTracker::state(std::int32_t group) {
  if (group >= std::ssize(states_)) states_.resize(group + 1);
  return states_[group];
}

// Returns the steps since the last row, which are negative where the time went back.
double LogTracker::advance_clock(std::vector<double>& state, double time, RowIndex row, LogTrack& track) const {
  const double interval = schema_.keys.interval;
  const bool is_first = state.size() != kFirstFeature + kPerFeature * tracked_.size();
  if (is_first) {
    state.assign(kFirstFeature + kPerFeature * tracked_.size(), 0);
    state[kLastTime] = NAN;
    for (std::size_t i = 0; i < tracked_.size(); ++i) state[kFirstFeature + kPerFeature * i + kLastValue] = NAN;
  }
  const double elapsed = time_between(state[kLastTime], time, schema_.keys.time_kind.value_or(TimeKind::kDate));
  state[kLastTime] = std::isnan(time) ? state[kLastTime] + interval : time;
  double steps = elapsed > 0 && interval > 0 ? elapsed / interval : 1;
  if (std::abs(steps - 1) <= LogRules::kJitter) steps = 1;
  state[kAge] = is_first || steps > rules_.long_gap ? 0 : state[kAge] + steps;
  const bool is_usual = steps <= rules_.longest_step && LogRules::kUneven * steps >= 1;
  if (!is_usual) state[kUnevenLeft] = follows_clock_ ? rules_.longest_lag : rules_.uneven_rows;
  track.is_uneven[row] = state[kUnevenLeft] > 0;
  state[kUnevenLeft] = std::max(0.0, state[kUnevenLeft] - 1);
  track.ages[row] = static_cast<float>(std::min(state[kAge], 1e30));
  track.steps[row] = follows_clock_ ? static_cast<float>(std::min(steps, 1e30)) : 1;
  return elapsed < 0 ? -1 : steps;
}

LogTrack LogTracker::advance(Table& table, std::span<const LevelFinder> levels) {
  if (!follows_rows_) return {};
  const auto rows = static_cast<std::size_t>(table.rows);
  LogTrack track = {std::vector<float>(rows), std::vector<float>(rows), std::vector<bool>(rows),
                    std::vector<std::vector<LogTrack::Cell>>(schema_.features.size())};
  if (schema_.has_measured_inputs()) track.overdue.assign(schema_.targets.size(), std::vector<bool>(rows));
  const RowKeys& keys = table.keys;
  // Without the model's group column, the last value might be another machine's.
  const bool may_hold = schema_.has_history() || schema_.keys.group.empty() || !keys.groups.empty();
  std::vector<std::pair<double, double>> ranges;
  ranges.reserve(tracked_.size());
  for (const std::size_t feature : tracked_) ranges.push_back(remembered_range(schema_.features[feature]));
  std::vector<double> only_state;
  for (std::int64_t place = 0, group = -1; place < table.rows; ++place) {
    const RowIndex row = keys.row_at(place);
    if (std::exchange(group, keys.group_of(row)) != keys.group_of(row)) only_state.clear();
    std::vector<double>& own = in_parts_ ? state(keys.group_of(row)) : only_state;
    const double steps = advance_clock(own, keys.clock.empty() ? NAN : keys.clock[row], row, track);
    for (std::size_t i = 0; i < tracked_.size(); ++i) {
      const std::size_t feature = tracked_[i];
      double *past = &own[kFirstFeature + kPerFeature * i], &cell = table.columns[feature].cells[row];
      LogTrack::Cell mark = past[kMarkedLeft] > 0 ? LogTrack::kAfterGap : LogTrack::kPlain;
      if (mark != LogTrack::kPlain) past[kMarkedLeft] -= std::min(std::abs(steps), 1.0);
      if (steps < 0) past[kLastValue] = NAN;
      past[kSinceValue] += std::abs(steps);
      if ((cell >= ranges[i].first && cell <= ranges[i].second) || (std::isnan(cell) && levels[feature](cell) >= 0)) {
        past[kLastValue] = cell;  // A state such as "Off" leaves no value to hold.
        past[kSinceValue] = 0;
      } else {
        const double reach = LogRules::kRowsPerGap * past[kSinceValue];
        const double on_averages = rules_.shortest_span <= 2 * reach ? std::min(rules_.longest_span, reach) : 0;
        if (rules_.has_history[feature])
          past[kMarkedLeft] = std::max({past[kMarkedLeft], rules_.longest_lag, on_averages});
        if (std::isnan(cell) && may_hold && schema_.features[feature].is_held && past[kSinceValue] <= LogRules::kHold &&
            !std::isnan(past[kLastValue])) {
          cell = past[kLastValue];
          mark = LogTrack::kHeld;
        }
      }
      if (mark == LogTrack::kPlain) continue;
      track.cells[feature].resize(rows);
      track.cells[feature][row] = mark;
    }
  }
  return track;
}

void choose_held_features(Schema& schema, const Table& table, bool is_log, bool has_history) {
  constexpr std::int64_t kSampleRows = 2000, kLeastPairs = 20;
  if (schema.keys.earlier_rules || (!is_log && !has_history)) return;
  for (std::size_t i = 0; i < schema.features.size(); ++i) {
    Column& feature = schema.features[i];
    if (feature.kind == ColumnKind::kCategory) continue;
    double from_last = 0, from_mean = 0;
    std::int64_t pairs = 0;
    for (std::int64_t place = 1; place < table.rows && !has_history; place += table.rows / kSampleRows + 1) {
      const RowIndex row = table.keys.row_at(place), before = table.keys.row_at(place - 1);
      const double value = table.columns[i].cells[row], last = table.columns[i].cells[before];
      if (std::isnan(value + last) || table.keys.group_of(row) != table.keys.group_of(before)) continue;
      from_last += std::abs(value - last);
      from_mean += std::abs(value - feature.fill);
      ++pairs;
    }
    feature.is_held = has_history || (pairs >= kLeastPairs && 2 * from_last < from_mean);
  }
}

}  // namespace mlptrain
