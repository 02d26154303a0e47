// The data rows at the sample's end show which columns hold values. Reading from the top, the first row with values in
// those columns is data; the header is the best row of names above it, or else may be that row itself.
#include "csv/header.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <map>
#include <ranges>
#include <tuple>

#include "features/schema.hpp"
#include "table/column_names.hpp"
#include "table/number.hpp"
#include "table/words.hpp"

namespace mlptrain {
namespace {

constexpr std::size_t kBodyRows = 48;
constexpr std::size_t kMaxUnitRows = 4;

bool is_value(CellKind kind) {
  return kind == CellKind::kNumber || kind == CellKind::kBoolean || kind == CellKind::kTime;
}

bool is_label(CellKind kind) { return kind == CellKind::kText || kind == CellKind::kQuantity; }

std::size_t filled(const Record& record) {
  return record.cells.size() - std::ranges::count(record.cells, std::string_view());
}

// The width that accounts for most cells, so that a long preamble does not outvote a short table.
std::size_t usual_width(std::span<const StoredRecord> records) {
  constexpr std::size_t kRowsOfATable = 3, kManyRows = 10;
  struct Tally {
    std::size_t rows = 0, cells = 0;
  };
  std::map<std::size_t, Tally> by_width;
  std::size_t width = 0;
  for (const StoredRecord& record : records) {
    if (record.comment) continue;
    Tally& own = by_width[record.cells.size()];
    own = {own.rows + 1, own.cells + filled(record)};
    // One long line of settings is no table, however many cells it has, where many rows follow it.
    const bool follows_a_line =
        by_width[width].rows < kRowsOfATable && own.rows >= kManyRows && record.cells.size() > 1;
    if (own.cells >= by_width[width].cells || follows_a_line) width = record.cells.size();
  }
  return width;
}

// Whether words recur beside the column's few numbers, as in gears 1, 2 and R, which makes it a column of levels.
bool mixes_levels(std::span<const StoredRecord> records, const Body& body, std::size_t column,
                  const CellClassifier& classifier) {
  std::map<std::string_view, std::vector<const Record*>> rows_by_cell;
  std::size_t rows = 0, labelled = 0;
  for (const StoredRecord& record : records) {
    if (record.cells.size() != body.width || record.comment) continue;
    ++rows;
    rows_by_cell[record.cells[column]].push_back(&record);
    if (rows_by_cell.size() > kMaxLevels + 2) return false;  // Two more for the header and an empty cell.
  }
  for (const auto& [cell, its_rows] : rows_by_cell) {
    const CellKind kind = classifier.classify(cell);
    if (kind == CellKind::kTime) return false;
    if (!is_label(kind) || its_rows.size() < 2) continue;
    // Words in a row without values do not count, since that may be a repeated header.
    if (count_all_cells(*its_rows.back(), classifier).values > 0) labelled += its_rows.size();
  }
  return labelled >= 5 && 10 * labelled >= rows;
}

Body analyze_body(std::span<const StoredRecord> records, const CellClassifier& classifier) {
  Body body;
  body.width = usual_width(records);
  std::vector<int> values(body.width), labels(body.width);
  std::size_t rows = 0, rows_with_values = 0;
  for (const StoredRecord& record : std::views::reverse(records)) {
    if (record.cells.size() != body.width || record.comment) continue;
    body.used = std::max(body.used, record.used());
    ++rows;
    if (rows_with_values == kBodyRows) continue;
    std::vector<CellKind> kinds;
    kinds.reserve(body.width);
    for (const std::string_view cell : record.cells) kinds.push_back(classifier.classify(cell));
    const auto count = static_cast<int>(std::ranges::count_if(kinds, is_value));
    body.most_values = std::max(body.most_values, count);
    rows_with_values += count > 0 ? 1 : 0;
    for (std::size_t i = 0; count > 0 && i < body.width; ++i) {
      // A comment mark in the first cell is no evidence that the first column holds text.
      labels[i] += is_label(kinds[i]) && (i > 0 || !has_comment_mark(record)) ? 1 : 0;
      if (!is_value(kinds[i])) continue;
      ++values[i];
      if (rows > kBodyRows) continue;
      body.digits_per_row += static_cast<double>(std::ranges::count_if(record.cells[i], is_digit));
    }
  }
  // Dividing by all records, whatever their width, penalises a delimiter that splits rows unevenly.
  body.digits_per_row /= static_cast<double>(std::clamp<std::size_t>(records.size(), 1, kBodyRows));
  for (std::size_t i = 0; i < body.width; ++i) {
    body.holds_values.push_back(values[i] > 0 && values[i] >= labels[i] && !mixes_levels(records, body, i, classifier));
  }
  return body;
}

std::optional<double> any_number(std::string_view cell) {
  const std::optional<double> value = parse_number(cell, '.');
  return value ? value : parse_number(cell, ',');
}

std::vector<double> numbers_in(const Record& record) {
  std::vector<double> numbers;
  for (const std::string_view cell : record.cells) {
    if (const std::optional<double> value = any_number(cell)) numbers.push_back(*value);
  }
  return numbers;
}

bool is_ordered(const std::vector<double>& numbers) {
  return std::ranges::adjacent_find(numbers, std::greater_equal()) == numbers.end() ||
         std::ranges::adjacent_find(numbers, std::less_equal()) == numbers.end();
}

bool is_evenly_spaced(const std::vector<double>& numbers) {
  if (numbers.size() < 2 || numbers[1] <= numbers[0]) return false;
  const double step = numbers[1] - numbers[0];
  const auto uneven = [&](double a, double b) { return std::abs(b - a - step) > 1e-6 * step; };
  return std::ranges::adjacent_find(numbers, uneven) == numbers.end();
}

class HeaderFinder {
 public:
  HeaderFinder(std::span<StoredRecord> records, char delimiter, const HeaderHints& hints)
      : records_(records), delimiter_(delimiter), hints_(hints), body_(analyze_body(records, hints.classifier)) {}

  HeaderSearch run() {
    HeaderSearch result;
    const std::size_t data = first_data_row();
    if (hints_.line > 0) {
      result.header = 0;
    } else if (!hints_.line) {
      result.header = choose_header(data, result.doubtful);
    }
    if (result.header) {
      StoredRecord& header = records_[*result.header];
      header = uncommented(header);
      result.row_names = has_row_names(*result.header);
      result.fits = fits(header) || result.row_names;
      for (std::size_t i = 0, column = result.row_names ? 1 : 0; i < header.cells.size() && column < body_.width;
           ++i, ++column) {
        if (hints_.categories.contains(normalized_name(header.cells[i]))) body_.holds_values[column] = false;
      }
      result.names_found = names_found(header);
      result.first_row = skip_unit_rows(*result.header + 1);
    } else {
      result.first_row = data;
      while (result.first_row > 0 && is_sparse_data(records_[result.first_row - 1])) --result.first_row;
    }
    result.body = body_;
    return result;
  }

 private:
  enum class Verdict { kNames, kData, kUnsure };

  [[nodiscard]] CellCounts counts_of(const Record& record) const {
    return count_cells(record, body_.holds_values, hints_.classifier);
  }

  [[nodiscard]] bool fits(const Record& record) const {
    return record.cells.size() >= body_.used && record.used() <= body_.width;
  }

  [[nodiscard]] bool is_sparse_data(const StoredRecord& record) const {
    const CellCounts cells = counts_of(record);
    if (record.comment) return fits(record) && cells.labels == 0 && cells.values > 0 && !body_.holds_values.front();
    return cells.labels == 0 && (cells.values > 0 || fits(record));
  }

  // Returns records_.size() if no record looks like data.
  [[nodiscard]] std::size_t first_data_row() const {
    if (body_.most_values == 0) return records_.size();
    const auto is_data = [&](const StoredRecord& record) {
      if (!fits(record) || record.comment) return false;
      const CellCounts cells = counts_of(record);
      return cells.values > cells.labels && 2 * cells.values > body_.most_values;
    };
    return std::ranges::find_if(records_, is_data) - records_.begin();
  }

  // "# a,b" and "# a b" both name a and b; in "#,a,b", the "#" is a name.
  [[nodiscard]] StoredRecord uncommented(StoredRecord record) const {
    if (!record.comment) return record;
    std::string_view& first = record.cells.front();
    if (first != "#") {
      first = trim(first.substr(1));
    } else if (record.cells.size() > body_.width) {
      record.cells.erase(record.cells.begin());
    }
    return record;
  }

  [[nodiscard]] int names_found(const Record& record) const {
    std::set<std::string> found;
    for (const std::string_view cell : record.cells) {
      if (std::string name = normalized_name(cell); hints_.names.contains(name)) found.insert(std::move(name));
    }
    return static_cast<int>(found.size());
  }

  // Scores a record as a header. Only distinct words count, and units count half, so titles and unit rows score lower.
  [[nodiscard]] int name_score(const Record& record) const {
    int score = 0;
    for (const std::string_view cell : std::set(record.cells.begin(), record.cells.end())) {
      if (!cell.empty() && !is_value(hints_.classifier.classify(cell))) score += looks_like_unit(cell) ? 1 : 2;
    }
    return score;
  }

  // Finds the best row of names before `end`. The last wins a tie, since titles stand above a header.
  [[nodiscard]] std::optional<std::size_t> best_names_before(std::size_t end) const {
    if (end > 1 && records_[0].cells.front() == "TOA5") return 1;  // Campbell's format has its names on line 2.
    std::optional<std::size_t> best;
    std::tuple<int, bool, int> best_rank;
    for (std::size_t i = 0; i < end; ++i) {
      const StoredRecord record = uncommented(records_[i]);
      if (!fits(record) || 2 * filled(record) < body_.used + (body_.used > 2 ? 1 : 0)) continue;
      const CellCounts cells = counts_of(record);
      // A row with no words in the columns of values is data whose readings are all missing, not a header.
      const bool worded = cells.labels > 0 || (cells.values == 0 && (cells.statuses > 0 || names_found(record) > 0));
      if (!worded && std::ranges::count(body_.holds_values, true) > 0) continue;
      const std::tuple rank = {names_found(record), cells.labels > cells.values, name_score(record)};
      // In a table of text alone, every row looks like names, so only a match with the expected names moves the choice.
      if (!best || (body_.most_values > 0 ? rank >= best_rank : std::get<0>(rank) > std::get<0>(best_rank))) {
        best = i;
        best_rank = rank;
      }
    }
    return best;
  }

  [[nodiscard]] std::optional<std::size_t> choose_header(std::size_t data, bool& doubtful) const {
    const std::optional<std::size_t> above = best_names_before(data);
    if (above && names_found(uncommented(records_[*above])) > 0) return above;
    if (data == records_.size()) return hints_.headerless ? std::nullopt : std::optional(above.value_or(0));

    const Record& first = records_[data];
    const Verdict verdict = hints_.headerless ? Verdict::kData : judge_first_row(data);
    const int found = names_found(first);
    if (found > 0 && (verdict != Verdict::kData || (!above && found == std::ssize(hints_.names)))) return data;
    for (std::size_t i = data + 1; !hints_.names.empty() && i < std::min(records_.size(), data + kBodyRows); ++i) {
      // In a narrow table, export details can be mistaken for data, so look further down for the expected names.
      const CellCounts cells = counts_of(records_[i]);
      if (cells.labels > cells.values && fits(records_[i]) && names_found(records_[i]) > 0) return i;
    }
    // A line such as "Serial,17,4" is also an export detail if a row with a name for every column follows it.
    for (std::size_t i = data; i < records_.size() && counts_of(records_[i]).labels > 0; ++i) {
      const bool all_names = name_score(records_[i]) == 2 * static_cast<int>(body_.used);
      if (i > data && all_names && fits(records_[i]) && !records_[i].comment) return i;
    }
    if (above) return above;
    if (verdict == Verdict::kNames) return data;
    doubtful = verdict == Verdict::kUnsure;
    return misfit_header(data);
  }

  // Detects R's row names, a first column with no name in the header. R quotes them. Unquoted ones must count from 1 or
  // be words, and the delimiter must not be a comma, since a decimal comma could then explain the extra cell.
  [[nodiscard]] bool has_row_names(std::size_t header) const {
    if (records_[header].cells.size() + 1 != body_.width || fits(records_[header])) return false;
    std::set<std::string_view> names;
    for (const StoredRecord& row :
         records_.subspan(header + 1).first(std::min(kBodyRows, records_.size() - header - 1))) {
      if (row.cells.size() != body_.width) break;
      const std::string_view name = row.cells.front();
      const CellKind kind = hints_.classifier.classify(name);
      const bool plain_name =
          delimiter_ != ',' && (kind == CellKind::kText || name == std::to_string(names.size() + 1));
      const bool quoted_name = row.opens_with_quote && kind != CellKind::kTime;
      if (!names.insert(name).second || !(quoted_name || plain_name)) return false;
    }
    return !names.empty();
  }

  // Finds a header with too few or too many names for the rows, so that it is reported instead of skipped as a title.
  [[nodiscard]] std::optional<std::size_t> misfit_header(std::size_t data) const {
    for (std::size_t i = data; i-- > 0;) {
      const StoredRecord& record = records_[i];
      const bool wider = record.used() > body_.width && delimiter_ != kSpaces && !record.comment;
      if (wider && names_found(record) > 0 && numbers_in(record).empty()) return i;
    }
    for (std::size_t i = data; i-- > 0;) {
      const StoredRecord& record = records_[i];
      if (record.comment || is_sparse_data(record)) continue;
      const bool names = record.used() >= 2 && 3 * filled(record) >= body_.used && numbers_in(record).empty();
      return names && !fits(record) ? std::optional(i) : std::nullopt;
    }
    return std::nullopt;
  }

  // Numbers such as wavelengths are names if unlike their columns' values, or in order where other rows are not.
  [[nodiscard]] Verdict judge_first_row(std::size_t row) const {
    const Record& first = records_[row];
    const auto below = records_.subspan(row + 1).first(std::min(kBodyRows, records_.size() - row - 1));
    const std::vector<double> numbers = numbers_in(first);
    const std::size_t count = numbers.size();
    const bool distinct = std::set(numbers.begin(), numbers.end()).size() == count;
    const std::size_t unlike = distinct && below.size() >= 3 ? cells_unlike_column(first, below) : 0;
    if (counts_of(first).labels > 0) return is_ordered(numbers) || unlike == count ? Verdict::kNames : Verdict::kUnsure;
    if (count < 2 || below.size() < 3) return Verdict::kData;

    const auto stands_out_as = [&](const auto& test) {
      const auto rows = std::ranges::count_if(below, [&](const Record& record) { return test(numbers_in(record)); });
      return count >= 3 && test(numbers) && 3 * rows < std::ssize(below);
    };
    const bool mostly_unlike = 2 * unlike > count;
    if (stands_out_as(is_evenly_spaced)) {
      const bool counts_columns = (numbers[0] == 0 || numbers[0] == 1) && numbers[1] == numbers[0] + 1;
      if (count >= 5 || (mostly_unlike && counts_columns)) return Verdict::kNames;
      if (counts_columns) return Verdict::kUnsure;
    }
    const bool whole =
        std::ranges::all_of(numbers, [](double value) { return value >= 0 && value == std::floor(value); });
    return (whole && unlike == count) || (mostly_unlike && stands_out_as(is_ordered)) ? Verdict::kUnsure
                                                                                      : Verdict::kData;
  }

  // Counts the cells that lie far outside their column's range, or are whole numbers in a column of fractions.
  static std::size_t cells_unlike_column(const Record& record, std::span<const StoredRecord> below) {
    std::size_t count = 0;
    for (std::size_t i = 0; i < record.cells.size(); ++i) {
      const std::optional<double> value = any_number(record.cells[i]);
      double low = HUGE_VAL, high = -HUGE_VAL;
      std::size_t fractions = 0;
      for (const Record& other : below) {
        const std::optional<double> number = i < other.cells.size() ? any_number(other.cells[i]) : std::nullopt;
        if (!number) continue;
        low = std::min(low, *number);
        high = std::max(high, *number);
        fractions += mark_evidence(other.cells[i]) == MarkEvidence::kNone ? 0 : 1;
      }
      const bool whole = mark_evidence(record.cells[i]) == MarkEvidence::kNone && 4 * fractions > 3 * below.size();
      if (value && (whole || *value < 2 * low - high || *value > 2 * high - low)) ++count;
    }
    return count;
  }

  // A row of units has no values, apart from "1" for no unit. A lone word counts only if it looks like a unit.
  [[nodiscard]] bool is_unit_row(const Record& record) const {
    const auto is_rule = [](std::string_view cell) {
      return cell.size() > 1 && cell.find_first_not_of("-=") == std::string_view::npos;
    };
    if (record.used() > 1 && std::ranges::all_of(std::span(record.cells).first(record.used()), is_rule)) return true;
    const CellCounts cells = counts_of(record);
    if (cells.labels <= 2 * cells.values || cells.values > std::ranges::count(record.cells, "1")) return false;
    return body_.most_values > 1 || std::ranges::any_of(record.cells, looks_like_unit);
  }

  // A row of dashes is a row of empty units, unless later rows use dashes for missing cells.
  [[nodiscard]] bool is_dashes_for_units(std::size_t row) const {
    const auto dashes = [](const Record& record) {
      return static_cast<std::size_t>(std::ranges::count(record.cells, "-"));
    };
    return filled(records_[row]) > 1 && dashes(records_[row]) == filled(records_[row]) &&
           std::ranges::none_of(records_.subspan(row + 1), dashes);
  }

  [[nodiscard]] std::size_t skip_unit_rows(std::size_t row) const {
    const std::size_t end = std::min(records_.size(), row + kMaxUnitRows);
    while (row < end && !records_[row].comment && (is_unit_row(records_[row]) || is_dashes_for_units(row))) ++row;
    return row;
  }

  std::span<StoredRecord> records_;
  char delimiter_;
  const HeaderHints& hints_;
  Body body_;
};

}  // namespace

CellCounts count_cells(const Record& record, const std::vector<bool>& holds_values, const CellClassifier& classifier) {
  CellCounts counts;
  for (std::size_t i = 0; i < std::min(record.cells.size(), holds_values.size()); ++i) {
    if (!holds_values[i]) continue;
    const CellKind kind = classifier.classify(record.cells[i]);
    counts.values += is_value(kind) ? 1 : 0;
    counts.labels += is_label(kind) ? 1 : 0;
    counts.statuses += kind == CellKind::kStatus ? 1 : 0;
  }
  return counts;
}

CellCounts count_all_cells(const Record& record, const CellClassifier& classifier) {
  return count_cells(record, std::vector(record.cells.size(), true), classifier);
}

HeaderSearch find_header(std::span<StoredRecord> records, char delimiter, const HeaderHints& hints) {
  // Below the first unmarked line, a line that starts with # and holds values may be data, with a cell like "# 1".
  bool leading = !std::ranges::all_of(records, has_comment_mark);
  for (StoredRecord& record : records) {
    leading = leading && has_comment_mark(record);
    record.comment = leading || (has_comment_mark(record) && count_all_cells(record, hints.classifier).values == 0);
  }
  return HeaderFinder(records, delimiter, hints).run();
}

bool has_comment_mark(const Record& record) {
  if (record.cells.empty() || !record.cells[0].starts_with('#')) return false;
  const bool banner = record.used() == 1 && record.cells[0].ends_with('#');
  return banner || !is_spreadsheet_error(record.cells[0]);
}

}  // namespace mlptrain
