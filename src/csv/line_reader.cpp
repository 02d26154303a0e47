#include "csv/line_reader.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <iconv.h>
#include <unistd.h>
#include <zlib.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <exception>
#include <filesystem>
#include <system_error>
#include <utility>

#include "mlptrain/error.hpp"
#include "table/words.hpp"

namespace mlptrain {
namespace {

constexpr std::size_t kBlockBytes = 64 << 10, kLiveBlockBytes = 4 << 10;
constexpr std::size_t kMaxLiveLineBytes = 1 << 20;
constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";

// What a file is, where its first bytes show that it is not text; otherwise empty.
std::string_view binary_format(std::string_view bytes) {
  using namespace std::string_view_literals;
  constexpr std::array<std::pair<std::string_view, std::string_view>, 12> kSignatures = {
      {{"PAR1\x15", "a Parquet file"},
       {"ARROW1\0"sv, "an Arrow (Feather) file"},
       {"PK\x03\x04", "an Excel (xlsx) or OpenDocument workbook, or a ZIP archive"},
       {"\xd0\xcf\x11\xe0", "an Excel (xls) workbook"},
       {"\x89HDF", "an HDF5 file"},
       {"\x93NUMPY", "a NumPy file"},
       {"MATLAB 5.0 MAT", "a MATLAB file"},
       {"TDSm", "a TDMS file"},
       {"SQLite format 3", "an SQLite database"},
       {"\x28\xb5\x2f\xfd", "compressed with zstd"},
       {"\3757zXZ", "compressed with xz"},
       {"BZh91AY", "compressed with bzip2"}}};
  const auto* found =
      std::ranges::find_if(kSignatures, [&](const auto& each) { return bytes.starts_with(each.first); });
  return found == kSignatures.end() ? "" : found->second;
}

// Rewrites CRLF and CR as LF, from `begin` on.
void unify_line_ends(std::string& text, std::size_t begin, bool& after_return) {
  if (begin == text.size()) return;
  std::size_t from = begin + (after_return && text[begin] == '\n' ? 1 : 0);
  std::size_t to = begin;
  after_return = text.back() == '\r';
  while (from < text.size()) {
    const std::size_t end = std::min(text.find('\r', from), text.size());
    if (to != from) std::char_traits<char>::move(&text[to], &text[from], end - from);
    to += end - from;
    if (end == text.size()) break;
    from = end + (text[end + 1] == '\n' ? 2 : 1);
    text[to++] = '\n';
  }
  text.resize(to);
}

}  // namespace

// Inflates and decodes.
class LineReader::Source {
 public:
  Source(const std::string& path, const std::string& name, const std::string& encoding, bool live)
      : name_(name), encoding_(encoding), live_(live) {
    iconv_t decoder = iconv_open("UTF-8", encoding_.c_str());
    if (reinterpret_cast<std::intptr_t>(decoder) != -1) decoder_.reset(decoder);
    if (!decoder_ || encoding.empty()) {  // To iconv, no name means the locale's.
      throw InputError(fmt::format("--encoding: \"{}\" is not known; `iconv -l` lists the names", encoding));
    }
    descriptor_ = path == "-" ? dup(STDIN_FILENO) : open(path.c_str(), O_RDONLY | O_CLOEXEC);
    if (descriptor_ >= 0) file_.reset(gzdopen(descriptor_, "rb"));
    if (!file_) fail(std::generic_category().message(errno));
    std::error_code unknown;
    const std::uintmax_t size = std::filesystem::file_size(path, unknown);
    if (path != "-" && !unknown) file_bytes_ = static_cast<double>(size);
  }

  // Appends to `text` until it has `bytes`, or the file ends or has a fault.
  void read(std::string& text, std::size_t bytes) {
    try {
      while (state_ == Outcome::kMore && text.size() < bytes) {
        const std::size_t begin = text.size();
        state_ = append_to(text);
        unify_line_ends(text, begin, after_return_);
        if (live_) cut_long_line(text, begin);
      }
    } catch (const InputError&) {
      state_ = Outcome::kEnd;
      read_error_ = std::current_exception();
    }
  }

  void throw_read_error() const {
    if (read_error_) std::rethrow_exception(read_error_);
  }

  [[nodiscard]] bool undecodable() const { return state_ == Outcome::kUndecodable; }
  [[nodiscard]] const std::string& encoding() const { return encoding_; }
  [[nodiscard]] double progress() const {
    return file_bytes_ > 0 ? static_cast<double>(gzoffset(file_.get())) / file_bytes_ : 0;
  }

 private:
  enum class Outcome { kMore, kEnd, kUndecodable };

  // gzread would wait until it has a whole block.
  int read_block(char* to) {
    if (live_ && file_bytes_ == 0) {
      const auto count = static_cast<int>(TEMP_FAILURE_RETRY(::read(descriptor_, to, kLiveBlockBytes)));
      if (count < 0) fail(std::generic_category().message(errno));
      return count;
    }
    const int count = gzread(file_.get(), to, kBlockBytes);
    int status = Z_OK;
    gzerror(file_.get(), &status);
    if (status == Z_ERRNO) fail(std::generic_category().message(errno));
    if (status != Z_OK) fail("its gzip data is damaged or cut short");
    return count;
  }

  // `begin` is where the latest block starts.
  void cut_long_line(std::string& text, std::size_t begin) {
    const std::size_t end = std::min(text.find('\n', begin), text.size()), last = text.rfind('\n');
    const std::size_t before =
        std::exchange(line_bytes_, end == text.size() ? line_bytes_ + end - begin : text.size() - last - 1);
    if (before > kMaxLiveLineBytes)
      text.erase(begin, end - begin);
    else if (before + end - begin > kMaxLiveLineBytes)
      text.replace(begin, end - begin, kReplacementCharacter);
  }

  Outcome append_to(std::string& text) {
    const std::size_t kept = bytes_.size();  // The start of a character that the last block cut.
    bytes_.resize(kept + (live_ && file_bytes_ == 0 ? kLiveBlockBytes : kBlockBytes));
    const int count = read_block(&bytes_[kept]);
    bytes_.resize(kept + count);
    if (count == 0 && kept > 0 && live_) text += kReplacementCharacter;
    if (count == 0) return kept == 0 || live_ ? Outcome::kEnd : Outcome::kUndecodable;
    if (const std::string_view format = binary_format(bytes_); std::exchange(at_start_, false) && !format.empty()) {
      fail(fmt::format("it is {}. mlptrain reads text, plain or gzipped: unpack it, or save the table as CSV", format));
    }

    if (encoding_ == "UTF-8" && is_ascii(bytes_)) {  // Already decoded; iconv would take a third of a load's time.
      text += bytes_;
      bytes_.clear();
      return Outcome::kMore;
    }
    char* in = bytes_.data();
    std::size_t in_left = bytes_.size();
    int error = E2BIG;
    while (error == E2BIG) {
      std::size_t out_left = in_left + 16;
      text.resize(text.size() + out_left);
      char* out = text.data() + text.size() - out_left;
      error = iconv(decoder_.get(), &in, &in_left, &out, &out_left) == static_cast<std::size_t>(-1) ? errno : 0;
      text.resize(text.size() - out_left);
      if (error != EILSEQ || !live_) continue;
      text += kReplacementCharacter;
      const std::size_t unit = encoding_.starts_with("UTF-16") ? std::min<std::size_t>(2, in_left) : 1;
      in += unit;
      in_left -= unit;
      error = E2BIG;
    }
    bytes_.erase(0, bytes_.size() - in_left);
    return error == EILSEQ ? Outcome::kUndecodable : Outcome::kMore;
  }

  [[noreturn]] void fail(std::string_view cause) const {
    throw InputError(fmt::format("cannot read {}: {}", name_, cause));
  }

  std::string name_, encoding_, bytes_;
  bool live_;
  int descriptor_ = -1;         // It belongs to file_.
  std::size_t line_bytes_ = 0;  // Of the unfinished line, if live.
  std::unique_ptr<void, int (*)(iconv_t)> decoder_ = {nullptr, iconv_close};
  std::unique_ptr<gzFile_s, int (*)(gzFile)> file_ = {nullptr, gzclose};
  double file_bytes_ = 0;
  Outcome state_ = Outcome::kMore;
  std::exception_ptr read_error_;
  bool at_start_ = true;
  bool after_return_ = false;  // The last character decoded was '\r'.
};

LineReader::LineReader(const std::string& path, const std::string& encoding, bool live)
    : name_(path == "-" ? "standard input" : path), source_(std::make_unique<Source>(path, name_, encoding, live)) {}

LineReader::LineReader(std::string name, std::string_view text, std::int64_t lines_before)
    : name_(std::move(name)), text_(text), lines_read_(lines_before) {}

LineReader::LineReader(LineReader&&) noexcept = default;
LineReader::~LineReader() = default;

void LineReader::read_ahead(std::size_t bytes) {
  if (source_) source_->read(ahead_, bytes);
}

void LineReader::take_ahead() {
  text_.erase(0, position_);
  bytes_dropped_ += std::exchange(position_, 0);
  if (text_.empty()) std::swap(text_, ahead_);
  text_ += ahead_;
  ahead_.clear();
}

std::string_view LineReader::peek(std::size_t bytes) {
  if (text_.find('\n', position_) == std::string::npos) {
    read_ahead(bytes);
    take_ahead();
    // With the last, partial line put back, the next text can be swapped in instead of copied.
    if (const std::size_t end = text_.rfind('\n'); end != std::string::npos) {
      ahead_.assign(text_, end + 1);
      text_.resize(end + 1);
    }
  }
  const std::string_view rest = std::string_view(text_).substr(position_);
  return rest.substr(0, rest.rfind('\n') + 1);
}

void LineReader::skip(std::size_t bytes, std::int64_t lines) {
  position_ += bytes;
  lines_read_ += lines;
}

bool LineReader::fill() {
  if (!source_) return false;
  read_ahead(1);
  const bool more = !ahead_.empty();
  take_ahead();
  if (!more) source_->throw_read_error();
  if (!more && source_->undecodable()) {
    fail(lines_read_ + 1 + std::ranges::count(text_, '\n'),
         fmt::format("this is not {} text. Name the file's encoding with --encoding (such as WINDOWS-1252 or UTF-16)",
                     source_->encoding()));
  }
  return more;
}

// The length of the line that starts `from` bytes after position_, reading on until it is whole. Moves `from` past it.
std::size_t LineReader::find_line_end(std::size_t& from, std::int64_t line) {
  std::size_t length = 0;
  while (true) {
    const std::size_t end = text_.find('\n', position_ + from + length);
    length = std::min(end, text_.size()) - position_ - from;
    if (length > kMaxLineBytes) fail(line, "this line is longer than the limit of 16 MiB");
    if (end != std::string::npos || !fill()) {
      from += length + (end != std::string::npos ? 1 : 0);
      return length;
    }
  }
}

bool LineReader::next(Line& line) {
  std::size_t taken = 0;
  const std::size_t length = find_line_end(taken, lines_read_ + 1);
  if (taken == 0) return false;
  line = {std::string_view(text_).substr(position_, length), ++lines_read_, taken > length};
  if (line.text.starts_with(kByteOrderMark)) line.text.remove_prefix(kByteOrderMark.size());
  position_ += taken;
  return true;
}

void LineReader::skip_to(std::int64_t line) {
  for (Line skipped; lines_read_ + 1 < line;) {
    if (!next(skipped)) return;
  }
}

LineReader LineReader::sample() {
  constexpr int kLines = 1000;
  constexpr int kLongLines = 50;  // These are enough once they fill kBytes.
  constexpr std::size_t kBytes = 1 << 20;
  std::size_t taken = 0;
  for (int line = 1; line <= kLines && taken < (line <= kLongLines ? 2 * kMaxLineBytes : kBytes); ++line) {
    const std::size_t before = taken;
    if (find_line_end(taken, lines_read_ + line) == taken - before) break;  // No line end: the file is over.
  }
  return {name_, std::string_view(text_).substr(position_, taken), lines_read_};
}

double LineReader::progress() const { return source_ ? source_->progress() : 0; }

void LineReader::fail(std::int64_t line, std::string_view message) const {
  throw InputError(fmt::format("{}:{}: {}", name_, line, message));
}

}  // namespace mlptrain
