// In a live stream, a measured value may come as a row of its own, with its sample's time and no inputs. These
// functions recognise such a row, and find the earlier row that it belongs to.
#pragma once

#include <vector>

#include "features/target_past.hpp"
#include "mlptrain/settings.hpp"

namespace mlptrain {

// So many of a group's latest rows, and those of so many delays, may still get a result.
inline constexpr std::size_t kLeastOpenRows = 256, kOpenDelays = 4;

// `row` is a table of one row whose clock has been read. `last_time` is that of its group's last row, and `times` are
// those that are remembered.
bool is_late_result(const Schema& schema, const Table& row, double last_time, const std::vector<double>& times,
                    TimeKind kind);

// Appends a row's time to those of its group's latest rows, and drops those that are too old to get a result.
void remember_time(std::vector<double>& times, double time, TimeKind kind, const Span& delay);

// Finds the last row at or before the sample. Throws InputError where there is none near it.
SampleAge age_of_sample(const std::vector<double>& times, double sample, TimeKind kind, double usual_step);

}  // namespace mlptrain
