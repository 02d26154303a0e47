#include "csv/record_reader.hpp"

#include <csv.h>

#include <algorithm>
#include <array>
#include <new>
#include <span>
#include <utility>

#include "table/words.hpp"

namespace mlptrain {
namespace {

// For speed, this finds all the delimiters of a piece first, in a loop with no branch that depends on a cell's length.
void split_at(std::string_view text, char delimiter, std::vector<std::string_view>& cells) {
  constexpr std::size_t kPiece = 256;
  std::array<const char*, kPiece> ends;
  const char* begin = text.begin();
  for (; !text.empty() && cells.size() <= kMaxColumns; text.remove_prefix(std::min(text.size(), kPiece))) {
    std::size_t count = 0;
#pragma GCC unroll 8
    for (const char& c : text.substr(0, kPiece)) {
      ends[count] = &c;
      count += c == delimiter ? 1 : 0;
    }
    cells.resize(cells.size() + count);
    std::string_view* cell = cells.data() + cells.size() - count;
    for (const char* end : std::span(ends).first(count)) *cell++ = trim({std::exchange(begin, end + 1), end});
  }
  cells.push_back(trim({begin, text.begin()}));
}

void split_at_spaces(std::string_view text, std::vector<std::string_view>& cells) {
  const auto is_space = [](char c) { return c == ' ' || c == '\t'; };
  text = trim(text);
  for (const char* begin = text.begin(); begin != text.end() && cells.size() <= kMaxColumns;) {
    const char* end = std::find_if(begin, text.end(), is_space);
    cells.emplace_back(begin, end);
    begin = std::find_if_not(end, text.end(), is_space);
  }
}

// A LabVIEW data row opens with its time or with a separator; only the row of names opens with X_Value.
bool is_labview_setting(std::string_view line) {
  return !line.empty() && (is_letter(line[0]) || line[0] == '*') && !line.starts_with("X_Value");
}

}  // namespace

std::size_t Record::used() const {
  std::size_t count = cells.size();
  while (count > 0 && cells[count - 1].empty()) --count;
  return count;
}

StoredRecord::StoredRecord(const Record& record) : Record(record) {
  std::string text;
  for (const std::string_view cell : cells) text += cell;
  text_ = std::make_shared<const std::string>(std::move(text));
  std::string_view rest = *text_;
  for (std::string_view& cell : cells) {
    cell = rest.substr(0, cell.size());
    rest.remove_prefix(cell.size());
  }
}

// Wraps libcsv, which is fed a line at a time. Only lines that contain a quote go through it.
class RecordReader::QuoteParser {
 public:
  explicit QuoteParser(char delimiter) : spaces_(delimiter == kSpaces) {
    csv_init(&parser_, CSV_EMPTY_IS_NULL);
    csv_set_delim(&parser_, delimiter == kNoDelimiter ? 0xff : delimiter);  // 0xff is no part of UTF-8.
    csv_set_blk_size(&parser_, 16 << 10);                                   // Its buffer grows by this much at a time.
  }
  QuoteParser(const QuoteParser&) = delete;
  QuoteParser& operator=(const QuoteParser&) = delete;
  ~QuoteParser() { csv_free(&parser_); }

  void start() {
    csv_fini(&parser_, nullptr, nullptr, nullptr);
    text_.clear();
    ends_.clear();
    finished_ = false;
  }

  // Returns true once the record is complete.
  bool feed(std::string_view line) {
    line_.assign(line).push_back('\n');
    if (spaces_) std::ranges::replace(line_, '\t', ' ');
    if (csv_parse(&parser_, line_.data(), line_.size(), on_cell, on_record, this) != line_.size()) {
      throw std::bad_alloc();
    }
    return finished_;
  }

  void get_cells(std::vector<std::string_view>& cells) const {
    std::size_t begin = 0;
    for (const std::size_t end : ends_) {
      cells.push_back(trim(std::string_view(text_).substr(begin, end - begin)));
      begin = end;
    }
  }

 private:
  // `bytes` is null for an empty cell that is not quoted.
  static void on_cell(void* bytes, std::size_t count, void* context) {
    auto& self = *static_cast<QuoteParser*>(context);
    if ((bytes == nullptr && self.spaces_) || self.ends_.size() > kMaxColumns) return;
    if (bytes != nullptr) self.text_.append(static_cast<const char*>(bytes), count);
    self.ends_.push_back(self.text_.size());
  }
  static void on_record(int /*terminator*/, void* context) { static_cast<QuoteParser*>(context)->finished_ = true; }

  csv_parser parser_ = {};
  std::string line_, text_;
  std::vector<std::size_t> ends_;
  bool spaces_, finished_ = false;
};

RecordReader::RecordReader(LineReader lines, const Dialect& dialect, std::int64_t first_line)
    : lines_(std::move(lines)), dialect_(dialect), quotes_(std::make_unique<QuoteParser>(dialect.delimiter)) {
  for (Line line; lines_.lines_read() + 1 < first_line && lines_.next(line);) skips_as_labview(line);
}

RecordReader::~RecordReader() = default;

bool RecordReader::skips_as_labview(const Line& line) {
  if (line.number == 1) dialect_.labview = trim(line.text.substr(0, line.text.find(','))) == "LabVIEW Measurement";
  if (line.text.starts_with("X_Value") && line.text.ends_with("Comment")) {
    dialect_.labview = true;
    dialect_.labview_columns = std::ranges::count(line.text, dialect_.delimiter);  // Leaves out the comment column.
  }
  const bool setting = dialect_.labview && is_labview_setting(line.text);
  labview_settings_ += setting ? 1 : 0;
  return setting;
}

bool RecordReader::next(Record& record) {
  Line line;
  do {
    if (!lines_.next(line)) return false;
  } while (skips_as_labview(line));
  record.cells.clear();
  record.line = record.last_line = line.number;
  record.terminated = line.terminated;
  record.open_quote = false;
  record.opens_with_quote = line.text.starts_with('"');
  if (!dialect_.labview && line.text.find('"') != std::string_view::npos) {
    split_quoted(line, record);
  } else if (dialect_.delimiter == kSpaces) {
    split_at_spaces(line.text, record.cells);
  } else {
    split_at(line.text, dialect_.delimiter, record.cells);
  }
  if (dialect_.labview_columns > 0 && record.cells.size() > dialect_.labview_columns)
    record.cells.resize(dialect_.labview_columns);
  return true;
}

void RecordReader::split_quoted(Line line, Record& record) {
  quotes_->start();
  record.fewest_delimiters = SIZE_MAX;
  for (std::size_t bytes = 0;;) {
    const bool whole = quotes_->feed(line.text);
    if (whole && bytes == 0) break;
    // A line whose quotes pair up leaves none open, though they may stand amid its cells, as in a line of JSON.
    if (bytes == 0 && std::ranges::count(line.text, '"') % 2 == 0)
      return dialect_.delimiter == kSpaces ? split_at_spaces(line.text, record.cells)
                                           : split_at(line.text, dialect_.delimiter, record.cells);
    const auto delimiters = static_cast<std::size_t>(std::ranges::count(line.text, dialect_.delimiter));
    record.fewest_delimiters = std::min(record.fewest_delimiters, delimiters);
    if (whole) break;
    bytes += line.text.size() + 1;
    record.open_quote = bytes > kMaxLineBytes || !lines_.next(line);
    if (record.open_quote) return;
    record.last_line = line.number;
    record.terminated = line.terminated;
  }
  quotes_->get_cells(record.cells);
}

}  // namespace mlptrain
