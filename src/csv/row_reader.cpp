#include "csv/row_reader.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <span>
#include <utility>

#include "csv/header.hpp"
#include "table/number.hpp"
#include "table/words.hpp"

namespace mlptrain {
namespace {

constexpr std::size_t kMaxHeldRows = 200;
constexpr std::string_view kTotalWords =
    "|total|totals|grand total|subtotal|sum|summe|gesamt|totaal|totale|somme|average|avg|mean|median|min|minimum|max|"
    "maximum|count|std|stdev|std dev|stddev|mittelwert|";

std::size_t first_filled(const Record& record) {
  return std::ranges::find_if(record.cells, [](std::string_view cell) { return !cell.empty(); }) - record.cells.begin();
}

bool has_totals_label(const Record& record) {
  const std::string_view cell = record.cell(first_filled(record));
  if (cell.empty() || !is_letter(cell.front()) || cell.size() > 16) return false;
  std::string label = normalized(cell);
  if (label.ends_with(':')) label.pop_back();
  return is_listed(kTotalWords, label);
}

bool is_word(std::string_view cell) { return !cell.empty() && !is_number(cell); }

}  // namespace

RowReader::RowReader(LineReader lines, const Layout& layout, const CellClassifier& classifier, bool strict)
    : records_(std::move(lines), {layout.format.delimiter}, layout.first_line),
      layout_(layout),
      classifier_(classifier),
      strict_(strict) {}

// Extra empty cells may mean that a stray separator shifted the row, unless its last column is never empty.
bool RowReader::is_full(const Record& record) const {
  const std::size_t cells = record.cells.size(), columns = layout_.names.size();
  const bool swallowed_rows = record.last_line > record.line && record.fewest_delimiters + 1 >= layout_.min_cells &&
                              layout_.min_cells > 2 && layout_.format.delimiter != kSpaces;
  return !record.open_quote && !swallowed_rows && cells >= layout_.min_cells && record.used() <= columns &&
         (cells <= layout_.max_cells || cells == columns || layout_.last_cell_filled);
}

bool RowReader::repeats_top(const Record& record) const {
  constexpr std::size_t kNoCoincidence = 5;  // A header of fewer numbers than this could equal a data row by chance.
  if (layout_.names.size() == 1 && !layout_.holds_values.front()) return false;  // A level may equal its column's name.
  const auto same = [](std::string_view a, std::string_view b) {
    return a.size() == b.size() && (a == b || (is_letter(a[0]) && normalized(a) == normalized(b)));
  };
  const auto cells = std::span(record.cells).first(record.used());
  return std::ranges::any_of(layout_.top, [&](const Record& top) {
    return std::ranges::equal(std::span(top.cells).first(top.used()), cells, same) &&
           (cells.size() >= kNoCoincidence || std::ranges::any_of(cells, is_word));
  });
}

// Where files were joined, export details recur with other values, such as dates, so only the first cell is compared.
bool RowReader::opens_like_line_above(const Record& record) const {
  return is_word(record.cells.front()) && std::ranges::any_of(layout_.top, [&](const Record& top) {
           return top.line < layout_.header_line && top.cells.front() == record.cells.front();
         });
}

// Whether a record that is not good data is a remark. Directly below a data row, it must not resemble a damaged row.
bool RowReader::is_remark(const Record& record) const {
  if (layout_.names.size() == 1) return false;
  const CellCounts all = count_all_cells(record, classifier_);
  if (all.labels == 0) return false;
  if (is_full(record)) {
    return count_cells(record, layout_.holds_values, classifier_).values == 0 && (after_gap_ || record.used() == 1);
  }
  if (after_gap_) return all.labels >= all.values;
  return all.values == 0 && (layout_.holds_values.front() || record.cells.front().find(' ') != std::string_view::npos ||
                             (record.used() == 1 && record.terminated));
}

// A writer that was stopped leaves no line end, and too few cells or the start of a number.
bool RowReader::is_cut_short(const Record& record) const {
  if (record.terminated || record.line != record.last_line) return false;
  if (record.open_quote || record.cells.size() < layout_.min_cells) return true;
  const std::string last(record.cells.back());
  return record.cells.size() == layout_.names.size() && layout_.holds_values.back() && !is_number(last) &&
         std::ranges::any_of(last, is_digit) && is_number(last + "0");
}

bool RowReader::is_plain(const Record& record) const {
  if (!record.terminated || !is_full(record) || record.blank() || repeats_top(record) || has_totals_label(record)) {
    return false;
  }
  // Only the first cell in a column of values is checked. A word in a later one is reported by that column's builder.
  for (std::size_t i = 0; i < std::min(record.cells.size(), layout_.holds_values.size()); ++i) {
    const std::string_view cell = record.cells[i];
    if (!layout_.holds_values[i] || cell.empty()) continue;
    if (is_digit(cell.back()) && (is_digit(cell.front()) || cell.front() == '-')) return true;
    const CellKind kind = classifier_.classify(cell);
    return kind != CellKind::kText && kind != CellKind::kQuantity;
  }
  return true;
}

RowReader::Role RowReader::role_of(const Record& record) const {
  if (is_plain(record)) return Role::kData;
  if (record.open_quote) return is_cut_short(record) ? Role::kCutShort : Role::kRagged;
  const bool full = is_full(record);
  if (record.blank()) {
    if (full && (record.cells.size() > 1 || record.opens_with_quote)) return Role::kEmptyRow;
    return full && layout_.names.size() == 1 && !layout_.double_spaced ? Role::kEmptyLine : Role::kBlank;
  }
  const CellCounts cells = count_cells(record, layout_.holds_values, classifier_);
  const bool fits = full && cells.labels == 0;
  if (!fits && has_comment_mark(record) && (!full || layout_.holds_values.front() || cells.values == 0)) {
    return Role::kComment;
  }
  if (repeats_top(record) || (!fits && opens_like_line_above(record))) return Role::kRepeat;
  if (!fits && has_totals_label(record) && (!full || layout_.holds_values[first_filled(record)])) return Role::kTotals;
  if (!fits && is_remark(record)) return Role::kRemark;
  if (is_cut_short(record)) return Role::kCutShort;
  return full ? Role::kData : Role::kRagged;
}

void RowReader::refuse_width(const Record& record) const {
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
               fmt::format("expected {}, found {}: {}. The file was read as {}; --delimiter, --header-row and --names "
                           "override that",
                           counted(static_cast<std::int64_t>(expected), "column"), found, where, layout_.describe()));
}

void RowReader::note_cut(const Record& record, std::string_view message) {
  if (strict_) lines().fail(record.line, "the last line is cut short, and --strict is given");
  cut_warning_ = fmt::format("{}:{}: the last line {}.", lines().name(), record.line, message);
}

void RowReader::give(const Record& record, const Sink& sink) {
  const std::size_t used = record.used();
  if (!record.open_quote && count_cells(record, layout_.holds_values, classifier_).labels >= 2 &&
      count_all_cells(record, classifier_).values == 0 &&
      std::set(record.cells.begin(), record.cells.end()).size() >= used) {
    lines().fail(record.line,
                 "another table seems to start here: this line is a header that differs from the first. "
                 "Split the file, or give its parts the same columns");
  }
  if (!is_full(record)) refuse_width(record);
  if (!record.terminated && used == layout_.names.size() && is_number(record.cells[used - 1]) &&
      decimals_of(record.cells[used - 1]) < layout_.last_cell_decimals) {
    note_cut(record, "has no line end, and its last number has fewer decimals than those above. It may be cut short");
  }
  if (has_totals_label(record) || (used == 0 && labelled_rows_ > 0)) {
    ++labelled_rows_;
  } else {
    label_is_level_ |= labelled_rows_ > 0;
  }
  sink(record);
}

void RowReader::skip(const Record& record, Role role, bool doubtful) {
  ++skipped_[role];
  if (doubtful && count_cells(record, layout_.holds_values, classifier_).values > 0 && doubtful_lines_++ == 0) {
    first_doubtful_line_ = record.line;
  }
}

void RowReader::release_held(bool data_follows, const Sink& sink) {
  const std::vector<Held> held = std::exchange(held_, {});
  const auto has_text = [](const Held& each) { return !each.record.blank(); };
  const auto first_text = std::ranges::find_if(held, has_text);
  const auto top_end = std::ranges::find(held.rbegin(), held.rend(), Role::kRepeat, &Held::role).base();
  const bool closes = !data_follows && std::any_of(top_end, held.end(), has_text);
  for (auto each = held.begin(); each != held.end(); ++each) {
    const auto& [record, role] = *each;
    if (role == Role::kRepeat || role == Role::kTotals) {
      skip(record, role, role == Role::kTotals && data_follows && each >= top_end);
    } else if (role == Role::kRemark && (each < top_end || closes)) {
      skip(record, closes && each >= top_end ? role : Role::kRepeat, !layout_.holds_values.front());
    } else if (closes || (each > first_text && each < top_end) || (role == Role::kEmptyLine && !data_follows)) {
      skip(record, Role::kBlank, false);
    } else {
      give(record, sink);
    }
  }
}

void RowReader::skip_plain_rows(std::size_t bytes, std::int64_t lines, const Sink& sink) {
  release_held(true, sink);
  label_is_level_ |= labelled_rows_ > 0;
  after_gap_ = false;
  records_.lines().skip(bytes, lines);
}

bool RowReader::read_record(const Sink& sink) {
  if (!records_.next(record_)) {
    release_held(false, sink);
    return false;
  }
  const Role role = role_of(record_);
  if (role != Role::kComment) after_gap_ = role != Role::kData;
  if (is_plain(record_)) {
    skip_plain_rows(0, 0, sink);
    sink(record_);
  } else if (role == Role::kData || role == Role::kRagged) {
    release_held(true, sink);
    give(record_, sink);
  } else if (role == Role::kCutShort) {
    note_cut(record_, "is cut short, and was skipped");
  } else if (role == Role::kBlank || role == Role::kComment) {
    skip(record_, role, is_full(record_));
  } else {
    held_.push_back({StoredRecord(record_), role});
    if (held_.size() > kMaxHeldRows) release_held(true, sink);
  }
  return true;
}

void RowReader::add_notes(DataNotes& notes) const {
  static const std::map<Role, std::string_view> kNouns = {{Role::kBlank, "blank row"},
                                                          {Role::kComment, "comment line"},
                                                          {Role::kRepeat, "repeated header line"},
                                                          {Role::kTotals, "totals row"},
                                                          {Role::kRemark, "closing line"}};
  std::vector<std::string> items;
  if (records_.labview_settings() > 0) items.push_back(counted(records_.labview_settings(), "LabVIEW setting"));
  if (layout_.lines_above > 0) items.push_back(counted(layout_.lines_above, "line") + " above the table");
  if (layout_.unit_rows > 0) items.push_back(counted(layout_.unit_rows, "unit row") + " below the header");
  for (const auto& [role, count] : skipped_) items.push_back(counted(count, kNouns.at(role)));
  if (!items.empty()) notes.facts.push_back(fmt::format("Skipped {}.", listed(items)));
  if (doubtful_lines_ > 0) {
    notes.warnings.push_back(
        fmt::format("{}:{}: this line holds values, but was skipped as a comment, a total or a remark ({} in all).",
                    lines().name(), first_doubtful_line_, counted(doubtful_lines_, "such line")));
  }
  if (!cut_warning_.empty()) notes.warnings.push_back(cut_warning_);
}

}  // namespace mlptrain
