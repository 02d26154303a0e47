// The data rows at the sample's end show which columns hold values. Reading from the top, the first row with values in
// those columns is data; the header is the best row of names above it, or else may be that row itself.
#include "csv/header.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <map>
#include <ranges>
#include <tuple>

#include "data/column_names.hpp"
#include "data/number.hpp"
#include "data/words.hpp"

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
  std::map<std::size_t, std::size_t> cells_by_width;
  std::size_t width = 0;
  for (const Record& record : records) {
    if (is_comment(record)) continue;
    const std::size_t cells = cells_by_width[record.cells.size()] += filled(record);
    if (cells >= cells_by_width[width]) width = record.cells.size();
  }
  return width;
}

Body analyze_body(std::span<const StoredRecord> records, const CellClassifier& classifier) {
  Body body;
  body.width = usual_width(records);
  std::vector<int> values(body.width), labels(body.width);
  std::size_t rows = 0;
  for (const Record& record : std::views::reverse(records)) {
    if (record.cells.size() != body.width || is_comment(record)) continue;
    body.used = std::max(body.used, record.used());
    if (++rows > kBodyRows) continue;
    std::vector<CellKind> kinds;
    kinds.reserve(body.width);
    for (const std::string_view cell : record.cells) kinds.push_back(classifier.classify(cell));
    const auto count = static_cast<int>(std::ranges::count_if(kinds, is_value));
    body.most_values = std::max(body.most_values, count);
    for (std::size_t i = 0; count > 0 && i < body.width; ++i) {
      labels[i] += is_label(kinds[i]) ? 1 : 0;
      if (!is_value(kinds[i])) continue;
      ++values[i];
      body.digits_per_row += static_cast<double>(std::ranges::count_if(record.cells[i], is_digit));
    }
  }
  // Records of another width count against the delimiter.
  body.digits_per_row /= static_cast<double>(std::clamp<std::size_t>(records.size(), 1, kBodyRows));
  for (std::size_t i = 0; i < body.width; ++i) body.holds_values.push_back(values[i] > 0 && values[i] >= labels[i]);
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
  HeaderFinder(std::span<StoredRecord> records, const HeaderHints& hints)
      : records_(records), hints_(hints), body_(analyze_body(records, hints.classifier)) {}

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
      result.fits = fits(header);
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
  // Of the cells in the columns that hold values.
  struct CellCounts {
    int values = 0, labels = 0;
  };

  enum class Verdict { kNames, kData, kUnsure };

  [[nodiscard]] CellCounts count_cells(const Record& record) const {
    CellCounts result;
    for (std::size_t i = 0; i < std::min(record.cells.size(), body_.width); ++i) {
      if (!body_.holds_values[i]) continue;
      const CellKind kind = hints_.classifier.classify(record.cells[i]);
      result.values += is_value(kind) ? 1 : 0;
      result.labels += is_label(kind) ? 1 : 0;
    }
    return result;
  }

  [[nodiscard]] bool fits(const Record& record) const {
    return record.cells.size() >= body_.used && record.used() <= body_.width;
  }

  [[nodiscard]] bool is_sparse_data(const Record& record) const {
    const CellCounts cells = count_cells(record);
    return !is_comment(record) && cells.labels == 0 && (cells.values > 0 || fits(record));
  }

  // records_.size() where there is none.
  [[nodiscard]] std::size_t first_data_row() const {
    if (body_.most_values == 0) return records_.size();
    const auto is_data = [&](const Record& record) {
      if (!fits(record) || is_comment(record)) return false;
      const CellCounts cells = count_cells(record);
      return cells.values > cells.labels && 2 * cells.values > body_.most_values;
    };
    return std::ranges::find_if(records_, is_data) - records_.begin();
  }

  // "# a,b" and "# a b" both name a and b; in "#,a,b", the "#" is a name.
  [[nodiscard]] StoredRecord uncommented(StoredRecord record) const {
    if (!is_comment(record)) return record;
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
      if (std::string name = fold_name(cell); hints_.names.contains(name)) found.insert(std::move(name));
    }
    return static_cast<int>(found.size());
  }

  // Titles and group names leave gaps or repeat, and units and export details are not words.
  [[nodiscard]] int name_score(const Record& record) const {
    int score = 0;
    for (const std::string_view cell : std::set(record.cells.begin(), record.cells.end())) {
      if (!cell.empty() && !is_value(hints_.classifier.classify(cell))) score += looks_like_unit(cell) ? 1 : 2;
    }
    return score;
  }

  // The best row of names before `end`. Among equals the lowest, since titles stand above a header.
  [[nodiscard]] std::optional<std::size_t> best_names_before(std::size_t end) const {
    if (end > 1 && records_[0].cells.front() == "TOA5") return 1;  // Campbell's loggers: station, names, units.
    std::optional<std::size_t> best;
    std::tuple<int, bool, int> best_rank;
    for (std::size_t i = 0; i < end; ++i) {
      const StoredRecord record = uncommented(records_[i]);
      if (!fits(record) || 2 * filled(record) < body_.used + (body_.used > 2 ? 1 : 0)) continue;
      const CellCounts cells = count_cells(record);
      if (cells.values > 0 && cells.labels == 0) continue;
      const std::tuple rank = {names_found(record), cells.labels > cells.values, name_score(record)};
      // Where the table has no values, its rows are all as good as names.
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
    if (data == records_.size()) return above.value_or(0);

    const Record& first = records_[data];
    const Verdict verdict = judge_first_row(data);
    const int found = names_found(first);
    if (found > 0 && (verdict != Verdict::kData || (!above && found == std::ssize(hints_.names)))) return data;
    for (std::size_t i = data + 1; !hints_.names.empty() && i < std::min(records_.size(), data + kBodyRows); ++i) {
      // Export details can pass for data in a narrow table.
      const CellCounts cells = count_cells(records_[i]);
      if (cells.labels > cells.values && fits(records_[i]) && names_found(records_[i]) > 0) return i;
    }
    if (above) return above;
    if (verdict == Verdict::kNames) return data;
    doubtful = verdict == Verdict::kUnsure;
    return misfit_header(data);
  }

  // Names that are too few or too many for the rows are a fault to report, not a title to skip.
  [[nodiscard]] std::optional<std::size_t> misfit_header(std::size_t data) const {
    for (std::size_t i = data; i-- > 0;) {
      const Record& record = records_[i];
      if (is_comment(record) || is_sparse_data(record)) continue;
      const bool names = record.used() >= 2 && 3 * filled(record) >= body_.used && numbers_in(record).empty();
      return names && !fits(record) ? std::optional(i) : std::nullopt;
    }
    return std::nullopt;
  }

  // Names that are numbers (1, 2, 3; wavelengths; tags) differ from their columns, or are in order where rows are not.
  [[nodiscard]] Verdict judge_first_row(std::size_t row) const {
    const Record& first = records_[row];
    const auto below = records_.subspan(row + 1).first(std::min(kBodyRows, records_.size() - row - 1));
    const std::vector<double> numbers = numbers_in(first);
    const std::size_t count = numbers.size();
    const bool distinct = std::set(numbers.begin(), numbers.end()).size() == count;
    const std::size_t unlike = distinct && below.size() >= 3 ? cells_unlike_column(first, below) : 0;
    if (count_cells(first).labels > 0)
      return is_ordered(numbers) || unlike == count ? Verdict::kNames : Verdict::kUnsure;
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

  // Cells far outside their column's range, or written as whole numbers in a column of fractions.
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

  // Such a row has no values, though "1" may stand for no unit. One lone word could as well be a faulty reading.
  [[nodiscard]] bool is_unit_row(const Record& record) const {
    const auto dashes = [](std::string_view cell) { return cell.find_first_not_of('-') == std::string_view::npos; };
    if (filled(record) > 1 && std::ranges::all_of(record.cells, dashes)) return true;  // No units, or a ruled line.
    const CellCounts cells = count_cells(record);
    if (cells.labels <= 2 * cells.values || cells.values > std::ranges::count(record.cells, "1")) return false;
    return body_.most_values > 1 || std::ranges::any_of(record.cells, looks_like_unit);
  }

  [[nodiscard]] std::size_t skip_unit_rows(std::size_t row) const {
    const std::size_t end = std::min(records_.size(), row + kMaxUnitRows);
    while (row < end && !is_comment(records_[row]) && is_unit_row(records_[row])) ++row;
    return row;
  }

  std::span<StoredRecord> records_;
  const HeaderHints& hints_;
  Body body_;
};

}  // namespace

HeaderSearch find_header(std::span<StoredRecord> records, const HeaderHints& hints) {
  return HeaderFinder(records, hints).run();
}

bool is_comment(const Record& record) {
  if (record.cells.empty() || !record.cells[0].starts_with('#')) return false;
  const bool banner = record.used() == 1 && record.cells[0].ends_with('#');
  return banner || !is_spreadsheet_error(record.cells[0]);
}

}  // namespace mlptrain
