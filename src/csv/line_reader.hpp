// From a file's bytes to its lines of UTF-8 text.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

namespace mlptrain {

inline constexpr std::size_t kMaxLineBytes = std::size_t{16} << 20;
inline constexpr std::string_view kReplacementCharacter = "\xef\xbf\xbd";

struct Line {
  std::string_view text;  // Without its line end or a byte-order mark. Valid until the reader's next call.
  std::int64_t number = 0;
  bool terminated = true;  // Only the file's last line can lack a line end.
};

class LineReader {
 public:
  // Reads a file, gzipped or not; "-" is standard input. `encoding` is a name that iconv knows.
  // A live reader takes a pipe's bytes as they come, and no fault in them ends it: it cuts a line that is far too long,
  // and puts kReplacementCharacter for what it has cut or cannot decode.
  LineReader(const std::string& path, const std::string& encoding, bool live = false);
  // Reads text that is already decoded. Its first line has the number after `lines_before`.
  LineReader(std::string name, std::string_view text, std::int64_t lines_before);
  LineReader(LineReader&&) noexcept;
  ~LineReader();

  bool next(Line& line);
  void skip_to(std::int64_t line);

  // The next lines, whole and with their line ends: about `bytes` of them, or those already at hand. Consumes nothing.
  // Empty where the next line is longer, or is the last.
  std::string_view peek(std::size_t bytes);
  void skip(std::size_t bytes, std::int64_t lines);  // Of those that peek gave.

  // Decodes text for later calls, and leaves what peek gave as it is. A fault in the file is thrown only when its line
  // is reached, so that the first error does not depend on how far ahead the file was read.
  void read_ahead(std::size_t bytes);

  // A second reader over the first lines, enough of them to tell how the file is laid out. Consumes nothing.
  LineReader sample();

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] std::int64_t lines_read() const { return lines_read_; }
  [[nodiscard]] std::size_t bytes_read() const { return bytes_dropped_ + position_; }  // Of decoded text.
  [[nodiscard]] double progress() const;  // The share of the file that has been read; 0 where its size is unknown.

  [[noreturn]] void fail(std::int64_t line, std::string_view message) const;

 private:
  class Source;

  std::size_t find_line_end(std::size_t& from, std::int64_t line);
  bool fill();
  void take_ahead();

  std::string name_;
  std::unique_ptr<Source> source_;  // Null where the text was given.
  std::string text_;                // Decoded, with '\n' for every kind of line end.
  std::string ahead_;               // What follows text_.
  std::size_t position_ = 0, bytes_dropped_ = 0;
  std::int64_t lines_read_ = 0;
};

}  // namespace mlptrain
