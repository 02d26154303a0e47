#include "csv/batch_reader.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "features/log_advice.hpp"
#include "mlptrain/error.hpp"

namespace mlptrain {
namespace {

constexpr std::int64_t kBatchCells = 1 << 20;
constexpr std::int64_t kMaxBatchRows = 16384;

}  // namespace

BatchReader::BatchReader(const Source& source, const Schema& schema, Targets targets, int threads, bool with_statuses)
    : source_(source),
      schema_(schema),
      threads_(threads),
      with_statuses_(with_statuses),
      reader_(source, schema, targets, threads),
      keys_(reader_.keys(), time_use_of(schema), threads),
      encoder_(schema, source.read.strict, threads, /*in_parts=*/true),
      batch_rows_(
          std::clamp<std::int64_t>(kBatchCells / (schema.inputs() + std::ssize(schema.targets)), 1, kMaxBatchRows)) {}

// Of a pipe, only the first rows can be known.
bool BatchReader::is_in_time_order(Table first) const {
  KeyReader keys(reader_.keys(), TimeUse::kLabels, threads_);
  if (!can_be_read_twice(reader_.files())) {
    keys.read(first);
    return keys.in_time_order();
  }
  ModelReader again(source_, schema_, Targets::kIgnored, threads_);
  for (std::optional<Table> table; keys.in_time_order() && (table = again.next(batch_rows_));) keys.read(*table);
  return keys.in_time_order();
}

std::optional<Table> BatchReader::next_table() {
  std::optional<Table> table = reader_.next(batch_rows_);
  if (!table) return table;
  const bool first = rows_read_ == 0, timed = schema_.has_history() && !table->time_cells.empty();
  if (first && timed && !reader_.finished() && !is_in_time_order(*table)) table = reader_.read_rest(std::move(table));
  keys_.read(*table);
  if (timed && keys_.late_row() > 0) {
    throw InputError(
        fmt::format("{}: data row {} is earlier than rows that have been answered, whose history it belongs to. Sort "
                    "the rows by time, "
                    "or give them as a file",
                    table->name, keys_.late_row()));
  }
  if (timed && sampling_.warnings.empty() && keys_.time_format()) {
    check_sampling(*table, schema_.keys, keys_.time_format()->kind, sampling_);
  }
  return table;
}

std::vector<RowIndex> fill_batch(Encoder& encoder, const Table& table, std::int64_t rows_before, Batch& batch) {
  batch.data.rows = 0;
  batch.actual.clear();
  batch.numbers.clear();
  batch.groups.clear();
  batch.times.resize(0);
  batch.kept.assign(table.kept.size(), {});
  std::vector<RowIndex> rows = encoder.usable_rows(table);
  encoder.encode(table, rows, batch.data, batch.actual);
  for (const RowIndex row : rows) {
    batch.numbers.push_back(rows_before + row + 1);
    if (!table.keys.groups.empty()) batch.groups.push_back(table.keys.groups[row]);
    if (!table.keys.times.empty()) batch.times.push_back(table.time_cells[row]);
    for (std::size_t i = 0; i < batch.kept.size(); ++i) batch.kept[i].push_back(table.kept[i][row]);
  }
  return rows;
}

bool BatchReader::next(Batch& batch) {
  batch.data.rows = 0;
  for (std::optional<Table> table; batch.data.rows == 0 && (table = next_table()); rows_read_ += table->rows) {
    const std::vector<RowIndex> rows = fill_batch(encoder_, *table, rows_read_, batch);
    if (with_statuses_) batch.statuses = encoder_.statuses(*table, rows);
  }
  return batch.data.rows > 0;
}

KeyColumns BatchReader::keys() const {
  KeyColumns keys = reader_.keys();
  if (!keys_.time_format()) keys.time.clear();
  if (keys_.time_format()) keys.date_order = keys_.time_format()->order;
  return keys;
}

DataNotes BatchReader::notes() const {
  DataNotes notes = reader_.notes();
  keys_.add_notes(notes);
  std::ranges::copy(sampling_.warnings, std::back_inserter(notes.warnings));
  encoder_.add_notes(notes);
  return notes;
}

}  // namespace mlptrain
