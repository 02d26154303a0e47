#include "csv/layout.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <map>
#include <set>
#include <span>
#include <utility>

#include "data/column_names.hpp"
#include "data/number.hpp"
#include "data/words.hpp"
#include "mlptrain/error.hpp"

namespace mlptrain {
namespace {

struct NamedDelimiter {
  char character;
  std::string_view name;
};

// In order of preference.
constexpr std::array<NamedDelimiter, 5> kDelimiters = {
    {{'\t', "tab"}, {';', "semicolon"}, {'|', "pipe"}, {',', "comma"}, {kSpaces, "space"}}};

char parse_delimiter(std::string_view text) {
  if (text == "\\t") return '\t';
  for (const auto& [character, name] : kDelimiters) {
    if (text == name) return character;
  }
  if (text.size() != 1 || static_cast<unsigned char>(text[0]) > 0x7f || is_digit(text[0]) ||
      text.find_first_of("\"\r\n") == 0) {
    throw InputError(fmt::format("--delimiter: expected one character, or tab or space; found {}", quote(text)));
  }
  return text[0];
}

char parse_decimal_mark(std::string_view text) {
  if (text == "." || text == "point" || text == "dot") return '.';
  if (text == "," || text == "comma") return ',';
  throw InputError(fmt::format("--decimal: expected \".\" or \",\"; found {}", quote(text)));
}

// The file's sample, split by one delimiter.
struct Reading {
  char delimiter = kNoDelimiter;
  std::vector<StoredRecord> records;
  HeaderSearch search;
};

Reading read_sample(LineReader& lines, char delimiter, std::int64_t first_line, const HeaderHints& hints) {
  constexpr std::size_t kMaxCells = 1 << 20;
  Reading reading = {delimiter, {}, {}};
  RecordReader reader(lines.sample(), {delimiter}, first_line);
  std::size_t cells = 0;
  for (Record record; cells < kMaxCells && reader.next(record) && !record.open_quote;) {
    if (record.blank()) continue;
    reading.records.emplace_back(record);
    cells += record.cells.size();
  }
  if (!reading.records.empty()) reading.search = find_header(reading.records, hints);
  return reading;
}

// Spaces and whole lines are the right split only if no true delimiter is left among the names.
bool hides_delimiter(const Reading& reading) {
  if (reading.delimiter != kSpaces && reading.delimiter != kNoDelimiter) return false;
  const Record& first =
      reading.records[std::min(reading.search.header.value_or(reading.search.first_row), reading.records.size() - 1)];
  return std::ranges::any_of(first.cells, [&](std::string_view cell) {
    const bool number = reading.delimiter == kSpaces && is_number(cell);
    return !number && cell.find_first_of(",;|\t") != std::string_view::npos;
  });
}

// The right delimiter finds the expected names, keeps the values whole, and splits the header as it does the rows.
std::pair<int, double> rank(const Reading& reading) {
  if (reading.records.empty()) return {-1, 0};
  if (reading.search.body.width < 2 && reading.delimiter != kNoDelimiter) return {-1, 0};
  if (hides_delimiter(reading)) return {0, 0};
  const HeaderSearch& search = reading.search;
  const double score = (search.body.digits_per_row + 0.1) * (search.fits ? 8 : 1);
  // A word of a name, or a piece of a number, is easily found between spaces.
  return {reading.delimiter == kSpaces && !search.fits ? 0 : search.names_found, score};
}

Reading best_reading(LineReader& lines, const ReadOptions& options, const HeaderHints& hints) {
  std::string delimiter = options.delimiter;
  std::int64_t first_line = 1;
  LineReader sample = lines.sample();
  if (Line line; sample.next(line)) {
    if (line.text.find('\0') < 4) lines.fail(1, "this is not text; if it is UTF-16, say so with --encoding");
    if (line.text.starts_with('"')) line.text.remove_prefix(1);
    if (line.text.size() > 4 && fold(line.text.substr(0, 4)) == "sep=" && !is_letter(line.text[4])) {
      if (delimiter.empty()) delimiter = line.text.substr(4, 1);
      first_line = line.number + 1;
    }
  }
  if (!delimiter.empty()) return read_sample(lines, parse_delimiter(delimiter), first_line, hints);
  Reading best;
  const auto consider = [&](char candidate) {
    Reading reading = read_sample(lines, candidate, first_line, hints);
    if (rank(reading) > rank(best)) best = std::move(reading);
  };
  for (const NamedDelimiter& candidate : kDelimiters) consider(candidate.character);
  consider(kNoDelimiter);
  return best;
}

// How a column's numbers are written.
struct MarkVotes {
  std::map<MarkEvidence, int> cells;

  int operator[](MarkEvidence evidence) const { return cells.contains(evidence) ? cells.at(evidence) : 0; }

  // The mark that the cells which can be read only one way speak for.
  [[nodiscard]] char leading() const {
    const int point = (*this)[MarkEvidence::kPoint], comma = (*this)[MarkEvidence::kComma];
    return comma > point ? ',' : point > 0 ? '.' : kUnknownMark;
  }

  // One slip of the hand, "2,5", must not turn a column of 1.234s into thousands.
  [[nodiscard]] bool convincing() const {
    if (leading() == ',') return 4 * (*this)[MarkEvidence::kComma] > (*this)[MarkEvidence::kEitherPoint];
    return 4 * (*this)[MarkEvidence::kPoint] > (*this)[MarkEvidence::kEitherComma];
  }

  // 987 beside many like 1.234, and never one like 1.23.
  [[nodiscard]] bool may_be_thousands() const {
    return leading() == kUnknownMark && (*this)[MarkEvidence::kEitherPoint] >= 20 && (*this)[MarkEvidence::kNone] > 0;
  }
};

// One mark holds for the whole file, unless a column plainly uses the other.
void infer_decimal_marks(Layout& layout, std::span<const StoredRecord> rows) {
  std::vector<MarkVotes> columns(layout.names.size());
  for (const Record& row : rows) {
    for (std::size_t i = 0; i < std::min(row.cells.size(), columns.size()); ++i) {
      ++columns[i].cells[mark_evidence(row.cells[i])];
    }
  }
  std::set<char> marks;
  for (std::size_t i = 0; i < columns.size(); ++i) {
    if (columns[i].convincing() && layout.holds_values[i]) marks.insert(columns[i].leading());
  }
  for (std::size_t i = 0; i < columns.size(); ++i) {
    char& mark = layout.decimal_marks[i] = columns[i].leading();
    if (columns[i].convincing()) continue;
    if (marks.size() == 1) {
      mark = *marks.begin();
    } else if (mark != kUnknownMark) {
      mark = mark == ',' ? '.' : ',';  // The few cells that disagree will be refused.
    }
  }
  const bool doubt = marks.size() > 1 || std::ranges::any_of(columns, &MarkVotes::may_be_thousands);
  layout.assume_point = layout.delimiter == ',' || (layout.delimiter != ';' && !doubt);
}

void survey_last_cells(Layout& layout, std::span<const StoredRecord> rows) {
  constexpr int kEnoughRows = 10;
  const std::size_t last = layout.names.size() - 1;
  layout.last_cell_filled = true;
  std::set<std::size_t> decimals;
  int count = 0;
  bool padded = false;  // A closing zero shows that the writer keeps to a number of decimals.
  for (const Record& row : rows) {
    if (row.cells.size() <= last || !row.terminated) continue;
    layout.last_cell_filled &= !row.cells[last].empty();
    if (!is_number(row.cells[last])) continue;
    decimals.insert(decimals_of(row.cells[last]));
    padded |= row.cells[last].ends_with('0');
    ++count;
  }
  if (decimals.size() == 1 && count >= kEnoughRows && padded) layout.last_cell_decimals = *decimals.begin();
}

void place_table(Layout& layout, const Reading& reading) {
  const auto& [body, header, first_row, fits, names_found, doubtful] = reading.search;
  layout.top.assign(reading.records.begin(), reading.records.begin() + static_cast<std::ptrdiff_t>(first_row));
  layout.names.resize(body.used);
  layout.min_cells = body.used;
  layout.max_cells = body.width;
  layout.lines_above = static_cast<std::int64_t>(header.value_or(first_row));
  layout.first_line = first_row < reading.records.size() ? reading.records[first_row].line : 0;
  if (first_row > 0) layout.first_line = layout.top.back().last_line + 1;
  if (header) {
    const Record& record = reading.records[*header];
    layout.header_line = record.line;
    layout.unit_rows = static_cast<std::int64_t>(first_row - *header - 1);
    layout.names.assign(record.cells.begin(), record.cells.end());
    layout.names.resize(fits ? std::max(record.used(), body.used) : record.used());
    layout.min_cells = layout.names.size();
    layout.max_cells = std::max(record.cells.size(), fits ? body.width : 0);
  }
  layout.holds_values = body.holds_values;
  layout.holds_values.resize(layout.names.size());
}

}  // namespace

std::size_t decimals_of(std::string_view cell) {
  const std::size_t mark = cell.find_last_not_of("0123456789");
  return mark != std::string_view::npos && (cell[mark] == '.' || cell[mark] == ',') ? cell.size() - mark - 1 : 0;
}

std::string Layout::describe() const {
  const auto* known = std::ranges::find(kDelimiters, delimiter, &NamedDelimiter::character);
  std::string text = known != kDelimiters.end()  ? fmt::format("{}-separated", known->name)
                     : delimiter == kNoDelimiter ? "one column"
                                                 : fmt::format("separated by \"{}\"", delimiter);
  if (std::ranges::count(decimal_marks, ',') > 0) text += ", decimal comma";
  return text + (header_line > 0 ? fmt::format(", header on line {}", header_line) : ", no header");
}

Layout find_layout(LineReader& lines, const ReadOptions& options, const CellClassifier& classifier,
                   const std::vector<std::string>& names) {
  if (options.header_row.value_or(0) < 0) throw InputError("--header-row: expected a line number, or 0");
  const char given_mark = options.decimal.empty() ? kUnknownMark : parse_decimal_mark(options.decimal);
  HeaderHints hints = {classifier, {}, options.header_row};
  for (const std::string& name : names) hints.names.insert(fold_name(name));
  // However far down the header is, the sample starts there.
  lines.skip_to(options.header_row.value_or(0));

  const Reading reading = best_reading(lines, options, hints);
  if (options.header_row > 0 && (reading.records.empty() || reading.records[0].line != options.header_row)) {
    lines.fail(*options.header_row, "--header-row names this line, but there is no header on it");
  }
  Layout layout;
  layout.delimiter = reading.delimiter;
  place_table(layout, reading);
  if (layout.names.empty()) {
    throw InputError(fmt::format("{} holds no table: it is empty, or opens a quote and never closes it", lines.name()));
  }
  if (layout.max_cells > kMaxColumns) lines.fail(reading.records[0].line, "more than the limit of 65,536 columns");
  if (reading.search.doubtful) {
    const std::int64_t line = reading.records[reading.search.first_row].line;
    lines.fail(line, fmt::format("cannot tell whether this line is column names or data. Say which with "
                                 "--header-row {} (names) or --header-row 0 (data)",
                                 line));
  }
  if (options.header_row > 0) layout.lines_above = *options.header_row - 1;
  const auto rows = std::span(reading.records).subspan(reading.search.first_row);
  layout.decimal_marks.assign(layout.names.size(), given_mark);
  if (given_mark == kUnknownMark) infer_decimal_marks(layout, rows);
  survey_last_cells(layout, rows);
  return layout;
}

}  // namespace mlptrain
