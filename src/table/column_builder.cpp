#include "table/column_builder.hpp"

#include <algorithm>

#include "table/words.hpp"

namespace mlptrain {
namespace {

// A column keeps its words for as long as they may be levels. Among the first thousands, that is not yet known; after
// them, some must have repeated. Times and sentences are no levels.
bool has_room_for(std::string_view text, CellKind kind, const TableColumn& column) {
  constexpr std::size_t kFewWords = 512, kWordsWithoutRepeats = 1 << 16, kMostWords = 1 << 20, kLongestLevel = 128;
  const std::size_t words = column.words.size();
  if (words < kFewWords) return true;
  if (column.too_many_words || kind == CellKind::kTime || text.size() > kLongestLevel || words >= kMostWords)
    return false;
  return words < kWordsWithoutRepeats || column.cells.size() > words + words / 200;
}

bool same_shape(std::string_view a, std::string_view b) {
  return !a.empty() && std::ranges::equal(a, b, [](char x, char y) { return x == y || (is_digit(x) && is_digit(y)); });
}

}  // namespace

MarkedNumber ColumnBuilder::long_number_in(std::string_view text) const {
  const MarkedNumber number =
      mode_ == Mode::kVerbatim || same_shape(text, last_time_) ? MarkedNumber() : read_number(text);
  return std::isfinite(number.value) ? number : MarkedNumber();
}

void ColumnBuilder::append_numbers(std::span<const double> cells, std::span<const MarkEvidence> evidence,
                                   TableColumn& column) {
  column.cells.append(cells);
  column.seen(CellKind::kNumber).count += std::ssize(cells);
  for (const MarkEvidence each : evidence) ++marks_[each];
}

void ColumnBuilder::append(std::string_view text, std::int64_t line, TableColumn& column) {
  if (mode_ == Mode::kVerbatim) return column.verbatim.push_back(text);
  const auto [cell, kind] = read_cell(text, line, column);
  column.cells.push_back(cell);
  if (CellStats& stats = column.seen(kind); stats.count++ == 0 && kind != CellKind::kNumber) {
    stats = {1, line, std::string(text)};
  }
}

ColumnBuilder::TypedCell ColumnBuilder::read_cell(std::string_view text, std::int64_t line, TableColumn& column) {
  const TypedCell missing = {word_cell(0), CellKind::kMissing};
  if (text.empty()) return missing;
  // This spares each timestamp the classifier.
  if (column.too_many_words && same_shape(text, last_time_)) return {word_cell(0), CellKind::kTime};
  if (const auto known = known_words_.find(text); known != known_words_.end()) return known->second;
  const MarkedNumber number = read_number(text);
  if (number.evidence == MarkEvidence::kNotNumber) {
    return classifier_->is_missing_word(text) ? missing : read_word(text, column);
  }
  if (may_be_missing_code(number) && number.ambiguous() && first_possible_code_.count == 0) {
    first_possible_code_ = {1, line, std::string(text)};
  }
  if (marks_[number.evidence]++ == 0) first_numbers_[number.evidence] = {0, line, std::string(text)};
  if (!std::isfinite(number.value) || (!number.ambiguous() && may_be_missing_code(number))) return missing;
  return {cell_of(number), CellKind::kNumber};
}

ColumnBuilder::TypedCell ColumnBuilder::read_word(std::string_view text, TableColumn& column) {
  const CellKind kind = classifier_->classify(text);
  const bool kept = mode_ == Mode::kLevels || has_room_for(text, kind, column);
  const double cell = kind == CellKind::kBoolean   ? static_cast<double>(normalized(text) == "true")
                      : kept                       ? word_cell(column.words.size())
                      : kind == CellKind::kMissing ? word_cell(0)
                                                   : hashed_word(text);
  if (kept) {
    column.words.push_back({std::string(text), kind});
    known_words_.emplace(text, TypedCell{cell, kind});
  } else {
    column.too_many_words = true;
    if (kind == CellKind::kTime) last_time_ = text;
  }
  return {cell, kind};
}

void ColumnBuilder::resolve_ambiguous(char decimal_mark, TableColumn& column) const {
  for (std::size_t row = 0; row < column.cells.size(); ++row) {
    double& cell = column.cells[row];
    const auto bits = std::bit_cast<std::uint64_t>(cell);
    if ((bits & kAmbiguousTag) != kAmbiguousTag) continue;
    const bool thousands = decimal_mark == ((bits & kCommaBit) != 0 ? '.' : ',');
    cell = static_cast<std::int32_t>(bits) / (thousands ? 1.0 : 1000.0);
    if (!classifier_->is_missing_code(cell)) continue;
    cell = word_cell(0);
    --column.seen(CellKind::kNumber).count;
    CellStats& missing = column.seen(CellKind::kMissing);
    if (missing.count++ == 0) missing = first_possible_code_;
  }
}

void ColumnBuilder::finish(char decimal_mark, TableColumn& column) {
  using enum MarkEvidence;
  if (marks_[kEitherPoint] + marks_[kEitherComma] > 0) resolve_ambiguous(decimal_mark, column);
  for (const auto& [evidence, first] : first_numbers_) {
    const bool unclear = decimal_mark == kUnknownMark && evidence >= kEitherPoint;
    const bool contrary = (evidence == kPoint && decimal_mark == ',') || (evidence == kComma && decimal_mark == '.');
    if (!unclear && !contrary) continue;
    CellStats& stats = column.seen(unclear ? CellKind::kEitherMark : CellKind::kOtherMark);
    if (stats.count == 0 || first.line < stats.line) stats = {stats.count, first.line, first.text};
    stats.count += marks_[evidence];
  }
  known_words_.clear();
}

TableColumn text_column(std::string name, std::span<const std::string> cells) {
  const CellClassifier classifier({});
  ColumnBuilder builder(classifier, ColumnBuilder::Mode::kLevels);
  TableColumn column;
  column.name = std::move(name);
  std::int64_t row = 0;
  for (const std::string& cell : cells) builder.append(trim(cell), ++row, column);
  builder.finish('.', column);
  return column;
}

}  // namespace mlptrain
