// From lines to records: rows of cells, before anything is known of what they mean.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "csv/line_reader.hpp"

namespace mlptrain {

inline constexpr std::size_t kMaxColumns = 65536;
inline constexpr char kSpaces = ' ';        // As a delimiter: any run of spaces and tabs.
inline constexpr char kNoDelimiter = '\n';  // Each line is one cell.

struct Record {
  std::vector<std::string_view> cells;  // Unquoted and trimmed. Splitting stops just after kMaxColumns.
  std::int64_t line = 0, last_line = 0;
  bool terminated = true;
  bool opens_with_quote = false;
  bool open_quote = false;            // A quote is never closed, so the cells mean nothing.
  std::size_t fewest_delimiters = 0;  // For a record of several lines: the fewest on any one of them.

  [[nodiscard]] std::string_view cell(std::size_t column) const { return column < cells.size() ? cells[column] : ""; }
  [[nodiscard]] std::size_t used() const;  // Counts the cells up to the last that is not empty.
  [[nodiscard]] bool blank() const { return !open_quote && used() == 0; }
};

// A record that owns its text, and so stays valid after its reader's next call.
class StoredRecord : public Record {
 public:
  explicit StoredRecord(const Record& record);

  bool comment = false;  // Set by find_header for a line that it takes as a comment.

 private:
  std::shared_ptr<const std::string> text_;
};

// The settings that decide how lines are split into cells.
struct Dialect {
  char delimiter = ',';
  bool labview = false;
  std::size_t labview_columns = 0;

  bool operator==(const Dialect&) const = default;
};

class RecordReader {
 public:
  // Starts at `first_line`. The key-value blocks and the comment column of a LabVIEW file are left out.
  RecordReader(LineReader lines, const Dialect& dialect, std::int64_t first_line);
  ~RecordReader();

  // The cells are valid until the next call.
  bool next(Record& record);

  [[nodiscard]] const LineReader& lines() const { return lines_; }
  LineReader& lines() { return lines_; }
  [[nodiscard]] const Dialect& dialect() const { return dialect_; }
  [[nodiscard]] std::int64_t labview_settings() const { return labview_settings_; }  // Lines left out so far.

 private:
  class QuoteParser;

  bool skips_as_labview(const Line& line);
  void split_quoted(Line line, Record& record);

  LineReader lines_;
  Dialect dialect_;
  std::unique_ptr<QuoteParser> quotes_;
  std::int64_t labview_settings_ = 0;
};

}  // namespace mlptrain
