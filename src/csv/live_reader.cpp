#include "csv/live_reader.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "csv/header.hpp"
#include "mlptrain/error.hpp"
#include "table/words.hpp"

namespace mlptrain {
namespace {

constexpr std::size_t kMostGroups = 10'000, kLeastGroups = 64, kMostHistoryValues = 8 << 20, kMostNameBytes = 256;

std::size_t most_groups(const Schema& schema) {
  return std::clamp(kMostHistoryValues / (1 + schema.state_size()), kLeastGroups, kMostGroups);
}

std::string only_file(const std::vector<std::string>& paths) {
  const std::vector<InputFile> files = list_files(paths);
  if (files.size() > 1)
    throw InputError("--live reads one stream, such as - or a named pipe, and --data names several files");
  return files.front().path;
}

std::vector<std::string> joined(std::vector<std::string> first, const std::vector<std::string>& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

TextFormat live_format(TextFormat format, const ReadOptions& options) {
  if (!options.delimiter.empty()) format.delimiter = parse_delimiter(options.delimiter);
  if (!options.decimal.empty()) format.decimal_mark = parse_decimal_mark(options.decimal);
  if (!options.encoding.empty()) format.encoding = options.encoding;
  if (format.decimal_mark == kUnknownMark) format.decimal_mark = '.';
  return format;
}

}  // namespace

LiveReader::LiveReader(const Source& source, const Schema& schema)
    : source_(source),
      schema_(schema),
      keys_(with_options(schema.keys, source.keys)),
      classifier_(joined(source.read.na, schema.na)),
      format_(live_format(schema.text_format, source.read)),
      lines_(only_file(source.paths), format_.encoding, /*live=*/true),
      encoder_(schema, source.read.strict, 1, /*in_parts=*/true),
      most_groups_(most_groups(schema)) {
  lines_.skip_to(source.read.header_row.value_or(0));
}

// Only the first line can be a header that lacks a column, or one of numbers: later, that may be a damaged row.
bool LiveReader::is_header(const Record& record) const {
  if (source_.read.header_row == 0 || (header_.empty() && source_.read.header_row)) return source_.read.header_row != 0;
  for (const std::vector<std::string>* known : {&header_, &format_.header}) {
    if (!known->empty() && std::ranges::equal(record.cells, *known) && (has_header_ || header_.empty())) return true;
  }
  if (!header_.empty() && std::ranges::any_of(record.cells, is_number)) return false;
  const ColumnNames names({record.cells.begin(), record.cells.end()}, "", "");
  const auto is_named = [&](const Column& column) { return names.has(column.name); };
  const auto is_named_by_a_word = [&](const Column& column) { return is_named(column) && !is_number(column.name); };
  return std::ranges::all_of(schema_.features, is_named) ||
         (header_.empty() && std::ranges::any_of(schema_.features, is_named_by_a_word));
}

void LiveReader::use_columns(const std::vector<std::string>& header) {
  const ColumnNames names(header, lines_.name(), "the training file's layout");
  features_ = names.find(names_of(schema_.features), "the model needs");
  kept_ = header_.empty() ? names.find_patterns(source_.keep, "--keep names") : names.find(kept_names_, "--keep names");
  kept_names_.clear();
  for (const std::size_t column : kept_) kept_names_.push_back(names[column]);
  places_ = find_keys(names, keys_, source_.keys);
  if (schema_.has_calendar()) places_.time = names.find(keys_.time, "the model's calendar needs");
  header_ = header;
}

// Without a header, a row has all columns of the training file, or all but the targets.
void LiveReader::use_trained_columns(std::size_t cells) {
  if (!source_.read.names.empty()) return use_columns(source_.read.names);
  std::vector<std::string> names = !format_.columns.empty()  ? format_.columns
                                   : !format_.layout.empty() ? format_.layout
                                                             : usual_layout(schema_);
  const bool has_targets = cells + schema_.targets.size() != names.size();
  for (std::size_t i = 0; !has_targets && i < schema_.targets.size(); ++i) std::erase(names, schema_.targets[i].name);
  use_columns(names);
}

void LiveReader::fill_table(const Record& record) {
  if (record.open_quote) throw InputError("a quote is not closed");
  if (record.cells.size() < header_.size() || record.used() > header_.size()) {
    throw InputError(
        fmt::format("expected {} but found {}", counted(std::ssize(header_), "cell"), record.cells.size()));
  }
  table_ = {"", rows_, 1, std::move(table_.columns)};
  table_.columns.resize(features_.size());
  for (std::size_t i = 0; i < features_.size(); ++i) {
    const std::string_view cell = record.cells[features_[i]];
    if (cell.find(kReplacementCharacter) != cell.npos)
      throw InputError(fmt::format("{} is not {} text", schema_.features[i].name, format_.encoding));
    TableColumn& column = table_.columns[i];
    column.name = schema_.features[i].name;
    if (column.cells.size() > 0) column.cells.pop_back();
    column.words.resize(1);
    for (CellStats& stats : column.cell_stats) stats.count = 0;
    ColumnBuilder builder(classifier_);
    builder.append(cell, record.line, column);
    builder.finish(format_.decimal_mark, column);
  }
}

LiveReader::Group& LiveReader::group_of(const Record& record) {
  const std::string_view name = places_.group ? record.cell(*places_.group).substr(0, kMostNameBytes) : "";
  auto found = groups_.find(name);
  if (found != groups_.end()) return found->second;
  auto slot = static_cast<std::int32_t>(groups_.size());
  if (groups_.size() == most_groups_) {
    const auto oldest = std::ranges::min_element(groups_, {}, [](const auto& each) { return each.second.last_row; });
    slot = oldest->second.slot;
    groups_.erase(oldest);
    encoder_.restart_history(slot);
  }
  return groups_.emplace(name, Group{slot, rows_, -HUGE_VAL}).first->second;
}

// Returns its status. Throws InputError for a bad row.
std::string LiveReader::read_row(const Record& record, Batch& batch) {
  fill_table(record);
  const std::vector<RowIndex> rows = encoder_.usable_rows(table_);
  double time = NAN;
  if (!places_.time.empty() && time_use_of(schema_) != TimeUse::kLabels) {
    table_.time_cells.push_back(joined_cells(record.cell(places_.time.front()),
                                             places_.time.size() > 1 ? record.cell(places_.time.back()) : ""));
    const Times times = parse_times(table_.time_cells, time_format_, keys_.date_order, format_.decimal_mark, 1);
    time = times.instants.front();
    if (!std::isnan(time)) time_format_ = times.format;
    table_.keys.wall_clock = times.wall_clock.empty() ? times.instants : times.wall_clock;
  }
  Group* group = schema_.has_history() ? &group_of(record) : nullptr;
  if (group != nullptr) table_.keys.groups = {group->slot};
  encoder_.encode(table_, rows, batch.data, batch.actual);
  std::string status(encoder_.statuses(table_, rows)[0]);
  if (group == nullptr) return status;
  group->last_row = rows_;
  if (std::isnan(time) || time >= std::exchange(group->last_time, time)) return status;
  return (status == "ok" ? "" : status + " | ") + "out of order: " + keys_.time_name();
}

LiveReader::Event LiveReader::next(Batch& batch) {
  for (Line line; lines_.next(line);) {
    RecordReader one_line({"", line.text, line.number - 1}, {format_.delimiter},
                          0);  // So that a stray quote ends with it.
    Record record;
    if (!one_line.next(record) || (record.blank() && record.cells.size() == 1 && !record.opens_with_quote)) continue;
    if (is_header(record)) {
      const std::vector<std::string> cells(record.cells.begin(), record.cells.end());
      const bool is_replaced = !source_.read.names.empty() || cells == format_.header;
      is_replaced ? use_trained_columns(0) : use_columns(cells);
      has_header_ = true;
      return Event::kHeader;
    }
    if (has_comment_mark(record) && record.cells.size() != header_.size()) continue;
    if (!has_header_ && record.cells.size() != header_.size() && good_rows_ == 0)
      use_trained_columns(record.cells.size());
    batch.data.rows = 0;
    batch.numbers = {rows_ + 1};
    batch.kept.assign(kept_.size(), {});
    for (std::size_t i = 0; i < kept_.size(); ++i) batch.kept[i].push_back(record.cell(kept_[i]));
    batch.statuses = {};
    Event event = Event::kRow;
    try {
      batch.statuses.push_back(read_row(record, batch));
      ++good_rows_;
    } catch (const InputError& error) {
      std::string_view cause = error.what();  // Messages about a cell begin with its file and line.
      if (cause.starts_with(':')) cause.remove_prefix(cause.find(' ') + 1);
      batch.statuses.push_back(fmt::format("bad row: {}", cause));
      event = Event::kBadRow;
    }
    ++rows_;
    return event;
  }
  return Event::kEnd;
}

}  // namespace mlptrain
