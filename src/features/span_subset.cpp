#include "features/span_subset.hpp"

#include <algorithm>
#include <iterator>
#include <utility>

#include "features/transform.hpp"

namespace mlptrain {

TrainingSet with_spans(const TrainingSet& set, const std::vector<int>& spans, const std::vector<RowIndex>* rows) {
  TrainingSet result;
  Schema& schema = result.schema = set.schema;
  std::vector<std::size_t> kept;
  schema.transforms.clear();
  for (std::size_t input = 0; const Transform& all : set.schema.transforms) {
    Transform some = {all.kind, all.source, all.kind == &kAverages ? ascending(spans) : all.parameters, {}};
    for (std::size_t i = 0; i < all.scaling.size(); ++i, ++input) {
      if (all.kind == &kAverages && std::ranges::count(some.parameters, all.parameters[i]) == 0) continue;
      some.scaling.push_back(all.scaling[i]);
      kept.push_back(input);
    }
    schema.add(std::move(some));
  }

  const std::size_t targets = set.data.outputs;
  Dataset& data =
      result.data = {rows != nullptr ? std::ssize(*rows) : set.data.rows, schema.inputs(), set.data.outputs, {}, {}};
  data.x.reserve(data.rows * kept.size());
  for (std::int64_t i = 0; i < data.rows; ++i) {
    const std::size_t row = rows != nullptr ? (*rows)[i] : i;
    for (const std::size_t each : kept) data.x.push_back(set.data.x[row * set.data.inputs + each]);
    std::copy_n(&set.data.y[row * targets], targets, std::back_inserter(data.y));
    std::copy_n(&set.actual[row * targets], targets, std::back_inserter(result.actual));
  }
  if (rows != nullptr) return result;
  // The shorter history warms up sooner.
  RowMarks marks = set.marks;
  const double warm_up = LogRules(schema).warm_up;
  for (std::size_t row = 0; row < set.ages.size(); ++row) {
    if (set.ages[row] >= warm_up) marks[row] &= ~(1U << kWarmingUp);
  }
  const std::uint64_t history_hash = schema.has_history() ? set.history_hash : 0;
  return {std::move(schema),
          std::move(data),
          set.train,
          set.val,
          set.test,
          std::move(result.actual),
          set.source_rows,
          set.dropped_rows,
          set.fingerprint ^ set.history_hash ^ history_hash,
          set.notes,
          set.keys,
          set.group_names,
          set.test_times,
          history_hash,
          set.calibration,
          set.split,
          set.column_notes,
          std::move(marks),
          set.ages,
          set.files_in_text_order,
          set.trained_rows};
}

}  // namespace mlptrain
