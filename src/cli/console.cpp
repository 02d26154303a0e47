#include "cli/console.hpp"

#include <fmt/core.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <system_error>
#include <utility>
#include <vector>

#include "core/text.hpp"
#include "mlptrain/error.hpp"

namespace mlptrain::cli {
namespace {

std::atomic<bool> status_is_shown = false;
std::vector<std::string> deferred_warnings;

void write_error_stream(std::string_view bytes) { std::fwrite(bytes.data(), 1, bytes.size(), stderr); }

[[noreturn]] void output_failed() {
  const int cause = errno;
  const std::string message = "cannot write to standard output: " + std::generic_category().message(cause);
  if (cause == EPIPE) throw BrokenPipe(message);
  throw Error(message);
}

}  // namespace

void write_output(std::string_view bytes) {
  clear_status();
  if (std::fwrite(bytes.data(), 1, bytes.size(), stdout) != bytes.size()) output_failed();
}

void print_result(std::string_view text) {
  write_output(printable(text));
  flush_output();
}

void flush_output() {
  if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0) output_failed();
}

void print_notice(std::string_view line) {
  clear_status();
  write_error_stream(printable(line) + '\n');
}

void print_warning(std::string_view line) { print_notice(fmt::format("warning: {}", line)); }

void print_notes(const DataNotes& notes) {
  for (const std::string& fact : notes.facts) print_notice(fact);
  for (const std::string& warning : notes.warnings) print_warning(warning);
}

void defer_warning(std::string line) { deferred_warnings.push_back(std::move(line)); }

void print_deferred_warnings() {
  for (const std::string& line : std::exchange(deferred_warnings, {})) print_warning(line);
}

void announce(const Device& device) {
  print_notice("device " + device.describe());
  if (!device.notice.empty()) print_notice(device.notice);
  print_deferred_warnings();
}

void announce(const Device& device, const EngineChoice& choice) {
  print_notice(fmt::format("device {}, engine {}, precision {}{}", device.describe(), name_of(choice.engine),
                           name_of(choice.precision), choice.advice.empty() ? "" : " (" + choice.advice + ")"));
  if (!device.notice.empty()) print_notice(device.notice);
  if (!choice.notice.empty()) print_notice(choice.notice);
  print_deferred_warnings();
}

bool has_status_line() {
  const char* terminal = std::getenv("TERM");
  return isatty(STDERR_FILENO) == 1 && (terminal == nullptr || std::string_view(terminal) != "dumb");
}

void show_status(std::string_view line) {
  winsize size{};
  const bool sized = ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 3;
  // A wrapped line cannot be redrawn, so the text is cut to the terminal's width, less room for the echo of Ctrl-C.
  write_error_stream(fmt::format("\r{:.{}}\x1b[K", printable(line), sized ? size.ws_col - 3 : 77));
  status_is_shown = true;
}

void clear_status() {
  if (status_is_shown.exchange(false)) write_error_stream("\r\x1b[K");
}

}  // namespace mlptrain::cli
