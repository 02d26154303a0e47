#include "csv/row_reader.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <span>
#include <utility>

#include "data/number.hpp"
#include "data/words.hpp"

namespace mlptrain {
namespace {

constexpr std::size_t kMaxHeldRows = 32;
constexpr std::string_view kTotalWords = "|total|totals|grand total|subtotal|sum|summe|gesamt|totaal|totale|somme|";
constexpr std::string_view kStatisticWords =
    "|average|avg|mean|median|min|minimum|max|maximum|count|std|stdev|std dev|stddev|mittelwert|";

bool has_digit(std::string_view cell) { return std::ranges::any_of(cell, is_digit); }

}  // namespace

RowReader::RowReader(LineReader lines, const Layout& layout, const CellClassifier& classifier, bool strict)
    : records_(std::move(lines), {layout.delimiter}, layout.first_line),
      layout_(layout),
      classifier_(classifier),
      strict_(strict) {}

// Where the last cell can be empty, one separator too many may have shifted the cells before it.
bool RowReader::fits(const Record& record) const {
  const std::size_t cells = record.cells.size();
  return cells >= layout_.min_cells && (cells <= layout_.max_cells || layout_.last_cell_filled) &&
         record.used() <= layout_.names.size();
}

bool RowReader::repeats_top(const Record& record) const {
  constexpr std::size_t kNoCoincidence = 5;  // A shorter header of numbers can equal a data row.
  const auto same = [](std::string_view a, std::string_view b) {
    return a.size() == b.size() && (a == b || (is_letter(a[0]) && fold(a) == fold(b)));
  };
  const auto is_word = [](std::string_view cell) { return !cell.empty() && !is_number(cell); };
  const auto cells = std::span(record.cells).first(record.used());
  return std::ranges::any_of(layout_.top, [&](const Record& top) {
    return std::ranges::equal(std::span(top.cells).first(top.used()), cells, same) &&
           (cells.size() >= kNoCoincidence || std::ranges::any_of(cells, is_word));
  });
}

// Words where a row should open with a value, or a lone remark; "End of report", or a closing code fence.
bool RowReader::is_footer(const Record& record, bool whole) const {
  const bool opens_with_value = layout_.holds_values.front();
  if (!opens_with_value && (whole || !record.terminated)) return false;
  if (layout_.names.size() == 1 || (record.used() > 1 && (whole || !opens_with_value))) return false;
  return classifier_.classify(record.cells[0]) == CellKind::kText && std::ranges::none_of(record.cells, is_number);
}

// A writer that was stopped leaves no line end, and too few cells or too little of the last.
bool RowReader::is_cut_short(const Record& record) const {
  if (record.terminated || record.line != record.last_line) return false;
  if (record.open_quote || record.cells.size() < layout_.min_cells) return true;
  if (record.cells.size() != layout_.names.size() || !layout_.holds_values.back()) return false;
  const std::string_view last = record.cells.back();
  if (is_number(last)) return decimals_of(last) < layout_.last_cell_decimals;
  return has_digit(last) && is_number(std::string(last) + "0");
}

RowReader::Role RowReader::role_by_label(const Record& record, bool closing) const {
  const auto first = std::ranges::find_if(record.cells, [](std::string_view cell) { return !cell.empty(); });
  const auto column = static_cast<std::size_t>(first - record.cells.begin());
  if (!is_letter(first->front()) || first->size() > 16) return Role::kData;
  std::string label = fold(*first);
  if (label.ends_with(':')) label.pop_back();
  const bool total = is_listed(kTotalWords, label);
  const bool among_values = column < layout_.holds_values.size() && layout_.holds_values[column];
  if (!total && !((among_values || closing) && is_listed(kStatisticWords, label))) return Role::kData;
  if (among_values) return Role::kTotals;
  return total_is_level_ ? Role::kData : Role::kClosingTotals;
}

RowReader::Role RowReader::role_of(const Record& record, bool closing) const {
  if (record.open_quote) return is_cut_short(record) ? Role::kCutShort : Role::kRagged;
  if (record.blank()) return Role::kBlank;
  const bool whole = fits(record);
  if (is_comment(record) && (!whole || layout_.holds_values.front() || record.cells[0].starts_with("# "))) {
    return Role::kComment;
  }
  if (repeats_top(record)) return Role::kRepeat;
  if (const Role role = role_by_label(record, closing); role != Role::kData) return role;
  if (is_footer(record, whole)) return Role::kFooter;
  if (is_cut_short(record)) return Role::kCutShort;
  const bool swallowed_rows = record.last_line > record.line && record.fewest_delimiters + 1 >= layout_.min_cells &&
                              layout_.min_cells > 2 && layout_.delimiter != kSpaces;
  return whole && !swallowed_rows ? Role::kData : Role::kRagged;
}

void RowReader::refuse(const Record& record) const {
  if (record.open_quote) lines().fail(record.line, "a quote opens on this line and is not closed within 16 MiB");
  if (record.last_line > record.line) {
    lines().fail(record.line, fmt::format("a quote opens on this line and takes in all up to line {}. Is it a stray?",
                                          record.last_line));
  }
  const std::size_t expected = layout_.names.size();
  const std::size_t found = record.cells.size();
  const std::string where =
      found < expected ? fmt::format("the row ends before column {} {}", found + 1, quote(layout_.names[found]))
                       : fmt::format("column {} has no name", expected + 1);
  lines().fail(record.line,
               fmt::format("expected {}, found {}: {}. The file was read as {}; --delimiter and "
                           "--header-row override that",
                           counted(static_cast<std::int64_t>(expected), "column"), found, where, layout_.describe()));
}

void RowReader::release_held(const Sink& sink) {
  for (const Record& record : held_) {
    if (!fits(record)) refuse(record);
    sink(record);
    total_is_level_ = true;
  }
  held_.clear();
}

bool RowReader::is_plain(const Record& record) const { return role_of(record, true) == Role::kData; }

void RowReader::skip_plain_rows(std::size_t bytes, std::int64_t lines, const Sink& sink) {
  release_held(sink);
  records_.lines().skip(bytes, lines);
}

bool RowReader::read_record(const Sink& sink) {
  if (!records_.next(record_)) {
    for (const Record& record : std::exchange(held_, {})) {
      ++skipped_[role_by_label(record, true) == Role::kData ? Role::kFooter : Role::kTotals];
    }
    return false;
  }
  const Role role = role_of(record_, !held_.empty());
  if (role == Role::kRagged) refuse(record_);
  if (role == Role::kData) {
    release_held(sink);
    sink(record_);
  } else if (role == Role::kCutShort) {
    if (strict_) lines().fail(record_.line, "the last line is cut short, and --strict is given");
    cut_short_line_ = record_.line;
  } else if (role == Role::kClosingTotals || role == Role::kFooter) {
    held_.emplace_back(record_);
    if (held_.size() > kMaxHeldRows) release_held(sink);
  } else {
    ++skipped_[role];
  }
  return true;
}

std::vector<std::string> RowReader::skipped() const {
  static const std::map<Role, std::string_view> kNouns = {{Role::kBlank, "blank row"},
                                                          {Role::kComment, "comment line"},
                                                          {Role::kRepeat, "repeated header line"},
                                                          {Role::kTotals, "totals row"},
                                                          {Role::kFooter, "closing line"}};
  std::vector<std::string> items;
  if (records_.labview_settings() > 0) items.push_back(counted(records_.labview_settings(), "LabVIEW setting"));
  if (layout_.lines_above > 0) items.push_back(counted(layout_.lines_above, "line") + " above the table");
  if (layout_.unit_rows > 0) items.push_back(counted(layout_.unit_rows, "unit row") + " below the header");
  for (const auto& [role, count] : skipped_) items.push_back(counted(count, kNouns.at(role)));
  return items;
}

}  // namespace mlptrain
