#include "csv/model_reader.hpp"

#include <fmt/core.h>

#include <utility>

#include "mlptrain/error.hpp"
#include "table/keys.hpp"
#include "table/words.hpp"

namespace mlptrain {

ModelReader::ModelReader(const Source& source, Schema schema, Targets targets, int threads)
    : source_(source),
      schema_(std::move(schema)),
      targets_(targets),
      threads_(threads),
      files_(list_files(source.paths)) {
  schema_.keys = with_options(schema_.keys, source.keys);
  source_.read.na.insert(source_.read.na.end(), schema_.na.begin(), schema_.na.end());
  if (source_.read.encoding.empty()) source_.read.encoding = schema_.text_format.encoding;
  open_next();
}

void ModelReader::open_next() {
  if (reader_) closed_.add(reader_->table().name, reader_->table().first_row, reader_->notes());
  const InputFile& file = files_[opened_++];
  std::vector<std::string> names;
  names.reserve(schema_.features.size() + schema_.targets.size());
  for (const Column& column : schema_.features) names.push_back(column.name);
  if (targets_ == Targets::kRequired) {
    for (const Column& column : schema_.targets) names.push_back(column.name);
  }
  const ClosingTotals totals = targets_ == Targets::kRequired ? ClosingTotals::kSkipped : ClosingTotals::kKept;
  reader_ = std::make_unique<TableReader>(file.path, source_.read, Expectation{names, &schema_}, totals, threads_);
  const std::vector<std::size_t> columns = reader_->names().find(names, "the model needs");
  for (std::size_t i = 0; i < columns.size(); ++i) {
    if (const Layout& layout = reader_->layout(); columns[i] >= layout.max_cells) {
      throw InputError(fmt::format("{}:{}: the rows below this header end before column {}, which the model needs",
                                   reader_->table().name, layout.header_line, quote(names[i])));
    }
    reader_->select(columns[i], i < schema_.features.size() && !schema_.features[i].levels.empty());
  }
  const ColumnNames& all = reader_->names();
  for (const std::size_t column :
       opened_ == 1 ? all.find_patterns(source_.keep, "--keep names") : all.find(kept_names_, "--keep names")) {
    if (opened_ == 1) kept_names_.push_back(all[column]);
    reader_->select_kept(column);
  }
  if (targets_ == Targets::kRequired || time_use_of(schema_) != TimeUse::kLabels) select_keys(file);
}

void ModelReader::select_keys(const InputFile& file) {
  KeyColumns& keys = schema_.keys;
  // A model with history and no time column was trained in the file's order, and keeps to it.
  if (source_.finds_time && opened_ == 1 && keys.time.empty() && !schema_.has_history()) {
    const std::vector<std::size_t> targets = reader_->names().find(names_of(schema_.targets), "the model needs");
    for (const std::size_t column : find_timestamp(reader_->layout(), reader_->names(), targets))
      keys.time.push_back(reader_->names()[column]);
    keys.time_was_found = true;
  }
  KeyPlaces places = find_keys(reader_->names(), keys, source_.keys);
  if (schema_.has_calendar()) places.time = reader_->names().find(keys.time, "the model's calendar needs");
  if (schema_.has_history()) {
    if (!keys.group.empty() && !places.group) without_group_.push_back(file.label);
    if (!keys.time.empty() && places.time.empty() && source_.keys.time.empty()) without_time_.push_back(file.label);
  }
  reader_->select_keys(places, keys.has_groups() ? file.label : "");
}

std::optional<Table> ModelReader::next(std::int64_t rows) {
  while (!finished()) {
    if (reader_->finished()) open_next();
    reader_->read(rows);
    if (Table table = reader_->take(); table.rows > 0) return table;
  }
  return std::nullopt;
}

Table ModelReader::read_rest(std::optional<Table> start) {
  while (std::optional<Table> more = next(INT64_MAX))
    start ? start->append(*more) : (void)start.emplace(std::move(*more));
  if (!start) throw InputError(fmt::format("{} has a header but no data rows", describe_files(source_.paths)));
  if (files_.size() > 1) start->name = describe_files(source_.paths);
  return std::move(*start);
}

DataNotes ModelReader::notes() const {
  FileNotes all = closed_;
  all.add(reader_->table().name, reader_->table().first_row, reader_->notes());
  DataNotes notes = all.notes(describe_files(source_.paths));
  if (!without_group_.empty()) {
    notes.warnings.push_back(fmt::format("The group column {} is not in {}, so each such file is taken as one group.",
                                         quote(schema_.keys.group), listed(without_group_)));
  }
  if (!without_time_.empty()) {
    notes.warnings.push_back(fmt::format("The time column {} is not in {}, so the first row is taken as the oldest.",
                                         quote(schema_.keys.time_name()), listed(without_time_)));
  }
  return notes;
}

}  // namespace mlptrain
