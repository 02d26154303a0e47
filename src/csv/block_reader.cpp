#include "csv/block_reader.hpp"

#include <algorithm>
#include <utility>

#include "mlptrain/error.hpp"

namespace mlptrain {
namespace {

constexpr std::size_t kChunkBytes = 32 << 10;  // A chunk this size and its parsed cells fit in a core's cache.
constexpr std::size_t kChunksPerThread = 16;
constexpr std::size_t kMinBytesToShare = 256 << 10;

// Gives each column of a full [columns, rows] matrix room for `capacity` rows.
template <class Value>
void widen(std::vector<Value>& matrix, std::size_t columns, std::size_t capacity) {
  std::vector<Value> wider(columns * capacity);
  for (std::size_t i = 0; i < columns; ++i) {
    const std::size_t rows = matrix.size() / columns;
    std::copy_n(matrix.data() + i * rows, rows, wider.data() + i * capacity);
  }
  matrix = std::move(wider);
}

}  // namespace

void ParsedRows::clear() {
  lines_.clear();
  text_.clear();
  text_ends_.resize(1);
}

void ParsedRows::add(const Record& record, std::span<const SelectedColumn> columns) {
  const std::size_t row = size();
  if (row == capacity_) {
    capacity_ += capacity_ / 2 + 1;
    widen(cells_, columns.size(), capacity_);
    widen(evidence_, columns.size(), capacity_);
  }
  lines_.push_back(record.line);
  double* cells = cells_.data();
  MarkEvidence* evidences = evidence_.data();
  for (std::size_t at = row; const SelectedColumn& column : columns) {
    const std::string_view text = record.cell(column.index);
    auto [cell, evidence, as_thousands] = column.builder.number_in(text);
    if (evidence == MarkEvidence::kNotNumber) {
      cell = word_cell(text_ends_.size());
      text_ends_.push_back(text_.append(text).size());
    }
    cells[at] = cell;
    evidences[at] = evidence;
    at += capacity_;
  }
}

void ParsedRows::append_column(std::size_t column, std::size_t begin, std::size_t end, std::int64_t line_offset,
                               ColumnBuilder& builder, TableColumn& target) const {
  const double* cells = &cells_[column * capacity_];
  const MarkEvidence* evidence = &evidence_[column * capacity_];
  while (begin < end) {
    const std::size_t row = std::find(evidence + begin, evidence + end, MarkEvidence::kNotNumber) - evidence;
    if (row > begin) builder.append_numbers({cells + begin, cells + row}, {evidence + begin, evidence + row}, target);
    if (row == end) break;
    const std::size_t from = text_ends_[word_of(cells[row]) - 1], to = text_ends_[word_of(cells[row])];
    builder.append(std::string_view(text_).substr(from, to - from), lines_[row] + line_offset, target);
    begin = row + 1;
  }
}

BlockReader::BlockReader(RowReader& rows, std::vector<SelectedColumn>& columns, int threads)
    : rows_(rows), columns_(columns), workers_(threads) {}

std::int64_t BlockReader::append_to(Table& table, std::int64_t rows) {
  const bool whole_file = rows > INT32_MAX;
  read_until_pending(whole_file);
  if (fault_ && next_ == pending_.size()) std::rethrow_exception(fault_);
  std::vector<RowRange> ranges;
  std::int64_t count = 0;
  while (count < rows && next_ < pending_.size()) {
    RowRange& range = pending_[next_];
    const auto taken = std::min<std::size_t>(range.end - range.begin, rows - count);
    ranges.push_back({range.rows, range.begin, range.begin + taken, range.line_offset});
    count += static_cast<std::int64_t>(taken);
    range.begin += taken;
    if (range.begin == range.end) ++next_;
  }
  Workers alone(1);
  (rows_.lines().bytes_read() < kMinBytesToShare ? alone : workers_).for_each(columns_.size(), [&](std::size_t i) {
    for (const RowRange& range : ranges) {
      range.rows->append_column(i, range.begin, range.end, range.line_offset, columns_[i].builder, table.columns[i]);
    }
  });
  table.rows += count;
  read_until_pending(whole_file);  // Reading ahead makes finished() true as soon as the last row has been appended.
  return count;
}

void BlockReader::read_until_pending(bool whole_file) {
  while (next_ == pending_.size() && !at_end_ && !fault_) {
    pending_.clear();
    next_ = 0;
    other_rows_.clear();
    try {
      read_block(whole_file);
    } catch (const InputError&) {
      fault_ = std::current_exception();
    }
  }
}

void BlockReader::read_block(bool whole_file) {
  LineReader& lines = rows_.records().lines();
  // Reading waits until a block is full, so a pipe whose rows are answered as they come gets small blocks.
  const bool ahead = whole_file || lines.progress() > 0;
  const bool share = ahead && lines.bytes_read() >= kMinBytesToShare;
  const std::size_t block_bytes = kChunkBytes * (share ? kChunksPerThread * workers_.size() : 2);
  std::string_view text = lines.peek(block_bytes);
  std::size_t count = 0, end_byte = lines.bytes_read();
  for (; !text.empty(); ++count) {
    if (count == chunks_.size()) chunks_.emplace_back();
    Chunk& chunk = chunks_[count];
    chunk.text = text.substr(0, text.find('\n', std::min(kChunkBytes, text.size()) - 1) + 1);
    chunk.first_byte = std::exchange(end_byte, end_byte + chunk.text.size());
    text.remove_prefix(chunk.text.size());
  }
  const Dialect dialect = rows_.records().dialect();
  Workers alone(1);
  (share ? workers_ : alone).for_each(count + 1, [&](std::size_t task) {
    if (task > 0) parse(chunks_[task - 1], dialect);
    if (task == 0 && share) lines.read_ahead(block_bytes);
  });
  join(std::span(chunks_).first(count), std::max(end_byte, lines.bytes_read() + 1));
}

void BlockReader::parse(Chunk& chunk, const Dialect& dialect) const {
  chunk.rows.clear();
  chunk.runs.clear();
  if (chunk.text.size() > kMaxLineBytes) return;  // Its last line may be too long; join will read it and report that.
  RecordReader records(LineReader("", chunk.text, 1), dialect, 0);  // Line 0: a chunk never starts the file.
  const LineReader& lines = records.lines();
  for (Record record;;) {
    const std::size_t byte = lines.bytes_read(), row = chunk.rows.size();
    const Run run = {records.dialect(), byte, byte, row, row, lines.lines_read()};
    if (!records.next(record)) return;
    if (record.line != run.lines_before + 1 || records.dialect() != run.dialect || !rows_.is_plain(record)) continue;
    if (chunk.runs.empty() || chunk.runs.back().end_byte != byte) chunk.runs.push_back(run);
    chunk.rows.add(record, columns_);
    Run& last = chunk.runs.back();
    last.end_byte = lines.bytes_read();
    last.end_row = row + 1;
    last.last_line = lines.lines_read();
  }
}

void BlockReader::join(std::span<const Chunk> chunks, std::size_t end_byte) {
  const LineReader& lines = rows_.lines();
  const RowReader::Sink sink = [this](const Record& record) {
    const std::size_t row = other_rows_.size();
    other_rows_.add(record, columns_);
    if (pending_.empty() || pending_.back().rows != &other_rows_) pending_.push_back({&other_rows_, row, row, 0});
    ++pending_.back().end;
  };
  const auto read_up_to = [&](std::size_t byte) {
    while (!at_end_ && lines.bytes_read() < byte) at_end_ = !rows_.read_record(sink);
  };
  for (const Chunk& chunk : chunks) {
    for (const Run& run : chunk.runs) {
      read_up_to(chunk.first_byte + run.first_byte);
      if (lines.bytes_read() != chunk.first_byte + run.first_byte || run.dialect != rows_.records().dialect()) continue;
      const std::int64_t line_offset = lines.lines_read() - run.lines_before;
      rows_.skip_plain_rows(run.end_byte - run.first_byte, run.last_line - run.lines_before, sink);
      pending_.push_back({&chunk.rows, run.first_row, run.end_row, line_offset});
    }
  }
  read_up_to(end_byte);
}

}  // namespace mlptrain
