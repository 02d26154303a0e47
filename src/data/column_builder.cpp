#include "data/column_builder.hpp"

#include <algorithm>
#include <optional>

#include "data/words.hpp"

namespace mlptrain {
namespace {

constexpr std::size_t kMaxWords = 512;  // Room for many spellings of each level.

char mark_shown_by(std::string_view text, bool assume_point) {
  const MarkEvidence evidence = mark_evidence(text);
  if (evidence == MarkEvidence::kPoint || (evidence == MarkEvidence::kEitherPoint && assume_point)) return '.';
  return evidence == MarkEvidence::kComma ? ',' : kUnknownMark;
}

bool same_shape(std::string_view a, std::string_view b) {
  return !a.empty() && std::ranges::equal(a, b, [](char x, char y) { return x == y || (is_digit(x) && is_digit(y)); });
}

bool has_mark(std::string_view text) {
  return std::ranges::any_of(text, [](char c) { return c == '.' || c == ','; });
}

}  // namespace

double ColumnBuilder::long_number_in(std::string_view text) const {
  if (format_.decimal_mark == kUnknownMark || same_shape(text, last_time_)) return NAN;
  const double value = parse_number(text, format_.decimal_mark).value_or(NAN);
  return std::isfinite(value) && !classifier_->is_missing_code(value) ? value : NAN;
}

void ColumnBuilder::append(std::string_view text, std::int64_t line, TableColumn& column) {
  kind_ = CellKind::kNumber;
  column.cells.push_back(read_cell(text, line, column));
  ++column.seen(kind_).count;
}

double ColumnBuilder::read_cell(std::string_view text, std::int64_t line, TableColumn& column) {
  if (const auto known = known_words_.find(text); known != known_words_.end()) {
    // Once the column's mark is known, a cell such as "1,234" is a number after all.
    if (known->second.kind != CellKind::kEitherMark) {
      kind_ = known->second.kind;
      return known->second.cell;
    }
  }
  if (column.too_many_words && same_shape(text, last_time_)) {  // Spares each timestamp the classifier.
    kind_ = CellKind::kTime;
    return word_cell(0);
  }
  const bool needs_mark = format_.decimal_mark == kUnknownMark && has_mark(text);
  if (needs_mark) format_.decimal_mark = mark_shown_by(text, format_.assume_point);
  std::optional<double> number;
  if (!needs_mark || format_.decimal_mark != kUnknownMark) {
    number = parse_number(text, format_.decimal_mark == ',' ? ',' : '.');
  }
  if (number && std::isfinite(*number) && !classifier_->is_missing_code(*number)) return *number;

  kind_ = CellKind::kMissing;
  const double cell = number || text.empty() ? word_cell(0) : read_word(text, column);
  if (CellStats& stats = column.seen(kind_); stats.count == 0) {
    stats = {0, line, std::string(text)};
  }
  return cell;
}

double ColumnBuilder::read_word(std::string_view text, TableColumn& column) {
  if (const auto known = known_words_.find(text); known != known_words_.end()) {
    kind_ = known->second.kind;
    return known->second.cell;
  }
  CellKind kind = classifier_->classify(text);
  if (kind == CellKind::kNumber) {
    kind = format_.decimal_mark == kUnknownMark ? CellKind::kEitherMark : CellKind::kOtherMark;
  }
  kind_ = kind;
  const bool kept = column.words.size() < kMaxWords || format_.keep_all_words;
  const double cell = kind == CellKind::kBoolean ? static_cast<double>(fold(text) == "true")
                                                 : word_cell(kept ? column.words.size() : 0);
  if (kept) {
    column.words.push_back({std::string(text), kind});
    known_words_.emplace(text, KnownWord{cell, kind});
  } else {
    column.too_many_words = true;
    if (kind == CellKind::kTime) last_time_ = text;
  }
  return cell;
}

TableColumn text_column(std::string name, std::span<const std::string> cells) {
  const CellClassifier classifier({});
  ColumnBuilder builder(classifier, {.decimal_mark = '.', .keep_all_words = true});
  TableColumn column;
  column.name = std::move(name);
  std::int64_t row = 0;
  for (const std::string& cell : cells) builder.append(trim(cell), ++row, column);
  return column;
}

}  // namespace mlptrain
