#include "csv/batch_reader.hpp"

#include <algorithm>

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
  auto reader = std::make_unique<TableReader>(path, options, names, threads);
  const std::vector<std::size_t> columns = reader->names().find(names, "the model needs");
  for (std::size_t i = 0; i < columns.size(); ++i) {
    reader->select(columns[i], i < schema.features.size() && schema.features[i].kind == ColumnKind::kCategory);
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
  while (batch.data.rows == 0 && !reader_->finished()) {
    reader_->read(batch_rows_);
    const Table table = reader_->take();
    encoder_.encode(table, encoder_.usable_rows(table), batch.data, batch.actual);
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
