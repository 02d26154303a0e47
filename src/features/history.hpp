// Adding the inputs that are made from a row's past and from its time, and what their kinds have in common.
#pragma once

#include <cstdint>
#include <span>

#include "features/schema.hpp"

namespace mlptrain {

struct HistoryOptions {
  std::vector<int> spans, lags;
  std::vector<std::string> columns;  // Names or patterns. Empty: every numeric feature.
  bool calendar = false;
  bool choose_spans = false;  // Adds a wide range of spans, for tune to choose from.

  [[nodiscard]] bool uses_past() const { return !spans.empty() || !lags.empty() || choose_spans; }
};

// The spans, lags and calendar that the schema has. `columns` names each feature that has history.
HistoryOptions history_options_of(const Schema& schema);

struct Fitting {
  const Table& table;  // It holds the schema's features, and its keys have been read.
  std::span<const RowIndex> train_rows;
  const HistoryOptions& options;
  bool standardize;
  int threads;
};

// Fits every kind of transform. Throws InputError, before any input is made, where the inputs would be too many.
void add_history(Schema& schema, const Fitting& fitting);

std::vector<std::string> describe_history(const Schema& schema);  // A sentence for history, and one for the calendar.

// A hash of what only history sees: the order of the rows, and the values of those that lack a target.
std::uint64_t history_fingerprint(const Schema& schema, const Table& table);

// The indices of the features that are to have history. Throws InputError.
std::vector<std::size_t> history_features(const Schema& schema, const HistoryOptions& options);

// Spans and lags are whole numbers that ascend. `checked_counts` counts them, or throws InputError for any others.
std::vector<double> ascending(std::vector<int> counts);
std::size_t checked_counts(const Schema& schema, const Transform& transform, int most);

// Where groups are interleaved, the file's own order is far kinder to the cache than one group after another, but it
// needs the states of all groups at once. It suits a table in time order whose states are small beside it.
bool suits_file_order(const Table& table, std::size_t state_size);
std::size_t group_count(const RowKeys& keys);

}  // namespace mlptrain
