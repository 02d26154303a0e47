#include "csv/batch_reader.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "data/words.hpp"
#include "mlptrain/error.hpp"

namespace mlptrain {
namespace {

constexpr std::int64_t kBatchCells = 1 << 20;
constexpr std::int64_t kMaxBatchRows = 16384;

}  // namespace

std::unique_ptr<TableReader> open_for_schema(const std::string& path, ReadOptions options, const Schema& schema,
                                             Targets targets, int threads) {
  std::vector<std::string> names;
  names.reserve(schema.features.size() + schema.targets.size());
  for (const Column& column : schema.features) names.push_back(column.name);
  if (targets == Targets::kRequired) {
    for (const Column& column : schema.targets) names.push_back(column.name);
  }
  options.na.insert(options.na.end(), schema.na.begin(), schema.na.end());
  if (options.encoding.empty()) options.encoding = schema.text_format.encoding;
  const ClosingTotals totals = targets == Targets::kRequired ? ClosingTotals::kSkipped : ClosingTotals::kKept;
  auto reader = std::make_unique<TableReader>(path, options, Expectation{names, &schema}, totals, threads);
  const std::vector<std::size_t> columns = reader->names().find(names, "the model needs");
  for (std::size_t i = 0; i < columns.size(); ++i) {
    if (const Layout& layout = reader->layout(); columns[i] >= layout.max_cells) {
      throw InputError(fmt::format("{}:{}: the rows below this header end before column {}, which the model needs",
                                   reader->table().name, layout.header_line, quote(names[i])));
    }
    reader->select(columns[i], i < schema.features.size() && !schema.features[i].levels.empty());
  }
  return reader;
}

BatchReader::BatchReader(const std::string& path, const ReadOptions& options, const Schema& schema, Targets targets,
                         int threads)
    : reader_(open_for_schema(path, options, schema, targets, threads)),
      encoder_(schema, options.strict, threads),
      batch_rows_(
          std::clamp<std::int64_t>(kBatchCells / (schema.inputs() + std::ssize(schema.targets)), 1, kMaxBatchRows)) {}

bool BatchReader::next(Batch& batch) {
  batch.data.rows = 0;
  batch.actual.clear();
  batch.numbers.clear();
  while (batch.data.rows == 0 && !reader_->finished()) {
    reader_->read(batch_rows_);
    const Table table = reader_->take();
    const std::vector<RowIndex> rows = encoder_.usable_rows(table);
    encoder_.encode(table, rows, batch.data, batch.actual);
    for (const RowIndex row : rows) batch.numbers.push_back(table.first_row + row + 1);
  }
  return batch.data.rows > 0;
}

DataNotes BatchReader::notes() const {
  DataNotes notes;
  reader_->add_notes(notes);
  encoder_.add_notes(notes);
  return notes;
}

}  // namespace mlptrain
