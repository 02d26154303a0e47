// Inputs that are made from a row's time as it is written.
#pragma once

#include <span>

#include "features/schema.hpp"
#include "table/table.hpp"

namespace mlptrain {

// Takes the parts that these rows cover, since any other would only mislead. Throws InputError where there is none.
Calendar fit_calendar(const Table& table, std::span<const RowIndex> train_rows);

// In the order of Calendar::input_names. All are 0 for a time that is NaN.
void encode_calendar(const Calendar& calendar, double time, float* out);

}  // namespace mlptrain
