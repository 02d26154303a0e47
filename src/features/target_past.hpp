// What the inputs from a target's past have in common with those who read, predict and export them.
#pragma once

#include <algorithm>

#include "features/transform.hpp"
#include "mlptrain/error.hpp"
#include "table/column_names.hpp"
#include "table/words.hpp"

namespace mlptrain {

// The parameters of a transform of kMeasured.
struct MeasuredPast {
  explicit MeasuredPast(const Transform& transform)
      : delay(transform.parameters[0]),
        values(static_cast<std::size_t>(transform.parameters[1])),
        wait(transform.parameters[2]),
        seconds(transform.parameters[3]) {}

  double delay;        // A value is known so many rows after its own.
  std::size_t values;  // So many of the last known values are inputs.
  double wait;         // After so many steps without a new one, the next is overdue.
  double seconds;      // Unless this is 0, the delay is this long instead, which is `delay` rows at the training rate.
};

// How long before its group's latest row the row of a sample came.
struct SampleAge {
  std::size_t rows;
  double seconds;
};

// Adds an earlier row's value to one group's state of a transform of kMeasured. It replaces any that the row had.
void add_measured_value(const Schema& schema, const Transform& transform, const SampleAge& age, double value,
                        std::vector<double>& state);

inline bool is_count(double value, int most) { return value >= 1 && value <= most && value == std::floor(value); }

// A prediction is cut to this range before it is fed back, so that no input can make the model run away.
inline std::pair<double, double> feedback_range(const Column& target) { return widened_range(target, 0.5); }

// Measured values come in the target's own column, each in the row that it belongs to. Or they come in a column of this
// name, each in the row at which it is known.
inline std::string known_name(const Column& target) { return "known_" + target.name; }

inline bool holds_known_values(const TableColumn& column, const Column& target) {
  return column.name != target.name && normalized_name(column.name) == normalized_name(known_name(target));
}

// The features, and then for each target the column of these that has its measured values. Throws InputError where two
// might.
inline std::vector<std::string> with_measured_names(const Schema& schema, const ColumnNames& names) {
  std::vector<std::string> all = names_of(schema.features);
  for (const Column& target : schema.targets) {
    const std::string known = known_name(target);
    const bool has_known = names.has(known) && std::ranges::count(all, normalized_name(known), normalized_name) == 0;
    if (has_known && names.has(target.name))
      throw InputError("measured values may come in " + quote(target.name) + " or in " + quote(known) +
                       ", but not in both");
    all.push_back(has_known ? known : target.name);
  }
  return all;
}

}  // namespace mlptrain
