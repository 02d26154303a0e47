// From a file's bytes to its lines of UTF-8 text.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

namespace mlptrain {

inline constexpr std::size_t kMaxLineBytes = std::size_t{16} << 20;

struct Line {
  std::string_view text;  // Without its line end or a byte-order mark. Valid until the reader's next call.
  std::int64_t number = 0;
  bool terminated = true;  // Only the file's last line can lack a line end.
};

class LineReader {
 public:
  // Reads a file, gzipped or not; "-" is standard input. `encoding` is a name that iconv knows.
  LineReader(const std::string& path, const std::string& encoding);
  LineReader(LineReader&&) noexcept;
  ~LineReader();

  bool next(Line& line);
  void skip_to(std::int64_t line);

  // A second reader over the first lines, enough of them to tell how the file is laid out. Consumes nothing.
  LineReader sample();

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] double progress() const;  // The share of the file that has been read; 0 where its size is unknown.

  [[noreturn]] void fail(std::int64_t line, std::string_view message) const;

 private:
  class Source;

  LineReader() = default;
  std::size_t find_line_end(std::size_t& from, std::int64_t line);
  bool fill();

  std::string name_;
  std::unique_ptr<Source> source_;  // Null in a sample.
  std::string text_;                // Decoded, with '\n' for every kind of line end.
  std::size_t position_ = 0;
  std::int64_t lines_read_ = 0;
  bool after_return_ = false;  // The last character decoded was '\r'.
};

}  // namespace mlptrain
