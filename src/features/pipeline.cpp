#include "features/pipeline.hpp"

#include <algorithm>
#include <array>
#include <utility>

namespace mlptrain {

Pipeline::Pipeline(const Schema& schema, bool in_parts) : in_parts_(in_parts) {
  constexpr std::size_t kBlockTransforms = 8;
  for (const Transform& transform : schema.transforms) {
    const std::size_t state_size = transform.kind->state_size(transform);
    if (state_size > 0 && (past_.empty() || past_.back().places.size() == kBlockTransforms)) past_.emplace_back();
    Block& block = state_size > 0 ? past_.back() : present_;
    block.places.push_back({&transform, inputs_, block.state_size});
    block.state_size += state_size;
    inputs_ += transform.scaling.size();
  }
}

void Pipeline::Block::encode(const Strip& whole, std::span<const StripRow> rows) const {
  for (const auto& [transform, first_input, first_state] : places) {
    transform->kind->encode(
        *transform, {whole.schema, whole.table, whole.levels, rows, transform->source, first_input, first_state});
  }
}

void Pipeline::encode_present(const Strip& whole, std::span<const RowIndex> rows, float* x) const {
  std::array<StripRow, kStripRows> some;
  for (std::size_t i = 0; i < rows.size(); ++i) some[i] = {rows[i], nullptr, x + i * inputs_};
  present_.encode(whole, std::span(some).first(rows.size()));
}

void Pipeline::encode_past(const Strip& whole, std::span<const RowIndex> rows, float* x, Workers& workers) {
  if (past_.empty()) return;
  const RowKeys& keys = whole.table.keys;
  std::vector<float*> inputs_of(whole.table.rows);
  for (std::size_t i = 0; i < rows.size(); ++i) inputs_of[rows[i]] = x + i * inputs_;
  workers.for_each(past_.size(), [&](std::size_t task) {
    Block& block = past_[task];
    const bool keeps_all = in_parts_ || suits_file_order(whole.table, block.state_size);  // Or else one at a time.
    if (!in_parts_) block.states.clear();
    for (const std::size_t groups = keeps_all ? group_count(keys) : 1; block.states.size() < groups;)
      block.states.emplace_back(block.state_size, NAN);
    std::array<StripRow, kStripRows> some;
    std::size_t count = 0;
    for (std::int64_t place = 0, group = 0; place < whole.table.rows; ++place) {
      const RowIndex row = keeps_all && keys.in_time_order ? static_cast<RowIndex>(place) : keys.row_at(place);
      const bool restarts = std::exchange(group, keys.group_of(row)) != keys.group_of(row) && !keeps_all;
      if (restarts || count == kStripRows) block.encode(whole, std::span(some).first(std::exchange(count, 0)));
      if (restarts) std::ranges::fill(block.states.front(), NAN);
      some[count++] = {row, block.states[keeps_all ? group : 0].data(), inputs_of[row]};
    }
    block.encode(whole, std::span(some).first(count));
  });
}

void Pipeline::restart(std::int32_t group) {
  for (Block& block : past_) {
    if (group < std::ssize(block.states)) std::ranges::fill(block.states[group], NAN);
  }
}

}  // namespace mlptrain
