// Choosing the split. A held-out row must not have a relative in training that a new row would lack: a neighbour in a
// log, a row of the same part, or a copy.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "split/split.hpp"
#include "split/units.hpp"

namespace mlptrain {

// A table as the splitter sees it. Its keys have been read.
struct SplitTable {
  const Table& table;
  std::span<const RowIndex> rows;  // Those that are split, in the file's order.
  ColumnList features, targets;    // The features leave out counters, clocks and free text.
  ColumnList others;               // These are no features, but one may be an ID.
  int threads = 1;
};

struct SplitContext {
  std::string time_name;  // Empty where the rows have no time.
  bool has_dates = false, has_history = false;
  // The first rows of the test data, with as many of these columns as it has and with its keys read. It may be unset.
  std::function<std::optional<Table>(const std::vector<std::string>& columns)> peek_at_test = {};
};

// Replaces SplitKind::kAuto, and sets `together` if that is empty. It gives the reason.
SplitOptions choose_split(const SplitTable& data, const SplitContext& context, SplitOptions options);

// Whether the rows resemble their neighbours in the file, and not those in time. The table must have times.
bool is_log_only_in_file_order(const SplitTable& data);

// Sets options.compared from options.together. Throws InputError for a column that the table lacks.
void find_compared_columns(const SplitTable& data, SplitOptions& options);

// The units that options.together asks for, or none.
Units units_of(const SplitTable& data, const SplitOptions& options);

// One line: what was held out, why, and how to say otherwise.
std::string describe_split(const SplitOptions& options, bool has_groups);

}  // namespace mlptrain
