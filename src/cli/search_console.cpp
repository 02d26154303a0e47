#include "cli/search_console.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "cli/console.hpp"

namespace mlptrain::cli {
namespace {

constexpr double kSecondsBetweenRedraws = 0.1, kSecondsBetweenLines = 30;

std::size_t characters_in(const std::string& text) {
  return std::ranges::count_if(text, [](char byte) { return (byte & 0xC0) != 0x80; });
}

}  // namespace

void SearchConsole::starting(std::span<const Device> devices, const EngineChoice& choice, const TrainingSet& set) {
  deferred_.emplace();
  announce(devices.front(), choice);
  for (const Device& device : devices.subspan(1)) announce(device);
  print_notes(set.notes);
}

void SearchConsole::notice(const std::string& text) { print_notice(text); }

void SearchConsole::warning(const std::string& text) { print_warning(text); }

void SearchConsole::milestone(const std::string& text) {
  if (quiet_) return;
  print_notice(text);
  since_line_.lap();
}

void SearchConsole::progress(const std::string& stage, double share_done) {
  if (!first_share_) {
    first_share_ = share_done;
    since_start_.lap();
  }
  const bool live = has_status_line();
  if (quiet_ || since_line_.seconds() < (live ? kSecondsBetweenRedraws : kSecondsBetweenLines)) return;
  since_line_.lap();
  std::string line = stage;
  if (const double gained = share_done - *first_share_; gained > 0 && share_done < 1) {
    line += fmt::format("  {:.0f}%  {} left", 100 * share_done,
                        duration_text(since_start_.seconds() * (1 - share_done) / gained));
  }
  (live ? show_status : print_notice)(line);
}

std::string table_text(const report::Table& table) {
  std::vector<std::vector<std::string>> lines = {table.header};
  for (const report::Table::Row& row : table.rows) lines.push_back(row.cells);
  std::vector<std::size_t> widths(table.header.size());
  for (const auto& cells : lines) {
    for (std::size_t i = 0; i < cells.size(); ++i) widths[i] = std::max(widths[i], characters_in(cells[i]));
  }
  std::string text;
  for (const auto& cells : lines) {
    for (std::size_t i = 0; i < cells.size(); ++i) {
      text += i < table.text_columns ? fmt::format("{:<{}}  ", cells[i], widths[i])
                                     : fmt::format("{:>{}}  ", cells[i], widths[i]);
    }
    text.erase(text.find_last_not_of(' ') + 1).push_back('\n');
  }
  return text;
}

}  // namespace mlptrain::cli
