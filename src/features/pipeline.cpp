#include "features/pipeline.hpp"

#include <algorithm>
#include <array>
#include <utility>

namespace mlptrain {

Pipeline::Pipeline(const Schema& schema, bool in_parts) : in_parts_(in_parts) {
  for (const Transform& transform : schema.transforms) {
    (transform.kind->state_size(transform) > 0 ? past_ : present_).push_back({&transform, inputs_});
    inputs_ += transform.scaling.size();
  }
}

void Pipeline::encode_present(const Strip& whole, std::span<const RowIndex> rows, float* x) const {
  std::array<StripRow, kStripRows> some;
  for (std::size_t i = 0; i < rows.size(); ++i) some[i] = {rows[i], 0, 1, x + i * inputs_};
  for (const Place& place : present_) {
    const Transform& each = *place.transform;
    each.kind->encode(each, {whole.schema,
                             whole.table,
                             whole.levels,
                             std::span(some).first(rows.size()),
                             {},
                             each.source,
                             place.first_input});
  }
}

void Pipeline::encode_past(const Strip& whole, LogTrack& track, std::span<const RowIndex> rows, float* x,
                           Workers& workers) {
  // One thread takes neighbouring transforms, so that threads seldom write to the same cache line.
  constexpr std::size_t kTransformsPerTask = 8;
  if (past_.empty()) return;
  const RowKeys& keys = whole.table.keys;
  const std::size_t groups = group_count(keys);
  std::vector<float*> inputs_of(whole.table.rows);
  for (std::size_t i = 0; i < rows.size(); ++i) inputs_of[rows[i]] = x + i * inputs_;
  workers.for_each((past_.size() + kTransformsPerTask - 1) / kTransformsPerTask, [&](std::size_t task) {
    const auto rest = std::span(past_).subspan(task * kTransformsPerTask);
    const auto places = rest.first(std::min(rest.size(), kTransformsPerTask));
    for (Place& place : places) place.states.resize(std::max(groups, place.states.size()));
    std::array<StripRow, kStripRows> some;
    for (std::int64_t begin = 0; begin < whole.table.rows; begin += kStripRows) {
      const auto strip = std::span(some).first(std::min<std::size_t>(kStripRows, whole.table.rows - begin));
      // Where groups are interleaved, the file's own order is far kinder to the cache than one group after another.
      for (auto at = static_cast<RowIndex>(begin); StripRow& row : strip) {
        const RowIndex index = keys.in_time_order ? at++ : keys.row_at(at++);
        row = {index, keys.group_of(index), track.steps.empty() ? 1 : track.steps[index], inputs_of[index]};
      }
      for (auto& [each, first_input, states] : places) {
        each->kind->encode(*each, {whole.schema, whole.table, whole.levels, strip, track.overdue, each->source,
                                   first_input, states, each->kind->state_size(*each)});
      }
    }
    for (std::size_t i = 0; i < places.size() && !in_parts_; ++i) places[i].states = std::vector<std::vector<double>>();
  });
}

std::vector<std::vector<double>*> Pipeline::states(std::int32_t group) {
  std::vector<std::vector<double>*> own;
  for (Place& place : past_) {
    if (group >= std::ssize(place.states)) place.states.resize(group + 1);
    own.push_back(&place.states[group]);
  }
  return own;
}

}  // namespace mlptrain
