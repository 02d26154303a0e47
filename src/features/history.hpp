// Inputs that are made from a row's past, and from its time. Training and prediction share them.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "features/schema.hpp"
#include "table/table.hpp"

namespace mlptrain {

struct HistoryOptions {
  std::vector<int> spans, lags;
  std::vector<std::string> columns;  // Names or patterns. Empty: every numeric feature.
  bool calendar = false;
  bool choose_spans = false;  // Adds a wide range of spans, for tune to choose from.

  [[nodiscard]] bool uses_past() const { return !spans.empty() || !lags.empty() || choose_spans; }
};

// Adds the inputs that `options` asks for, scaled on these rows. The table holds the schema's features, and has its
// keys read. Throws InputError, before any input is made, where they would be too many.
void add_history(Schema& schema, const Table& table, std::span<const RowIndex> train_rows,
                 const HistoryOptions& options, bool standardize, int threads);

// "History: ...", or nothing for a schema with neither history nor a calendar.
std::vector<std::string> describe_history(const Schema& schema);

// Of the rows' values in the order in which history sees them. Rows that lack a target count too.
std::uint64_t history_fingerprint(const Schema& schema, const Table& table);

class History {
 public:
  // `schema` must outlive it. With `in_parts`, a table continues the groups of the one before; that takes memory for
  // each group.
  History(const Schema& schema, bool in_parts, int threads) : schema_(schema), in_parts_(in_parts), threads_(threads) {}

  // Takes in all of the table's rows, and writes the averages, lags and calendar of `rows` into x, [rows, inputs].
  void encode(const Table& table, std::span<const RowIndex> rows, float* x);

  void restart(std::int32_t group);  // Its next row is its first.

 private:
  const Schema& schema_;
  bool in_parts_;
  int threads_;
  std::vector<std::vector<std::vector<double>>> states_;  // For each block of features, and each group.
};

}  // namespace mlptrain
