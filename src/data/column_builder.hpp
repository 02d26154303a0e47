// The columns of a Table, from numbers or from text.
#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>

#include "data/cell.hpp"
#include "data/number.hpp"
#include "data/table.hpp"

namespace mlptrain {

// The values are `stride` elements apart. One that is not finite is missing.
template <class Number>
TableColumn number_column(std::string name, const Number* values, std::size_t rows, std::ptrdiff_t stride = 1) {
  TableColumn column;
  column.name = std::move(name);
  for (std::size_t row = 0; row < rows; ++row) {
    const auto value = static_cast<double>(values[static_cast<std::ptrdiff_t>(row) * stride]);
    column.cells.push_back(std::isfinite(value) ? value : word_cell(0));
    CellStats& stats = column.seen(std::isfinite(value) ? CellKind::kNumber : CellKind::kMissing);
    if (stats.count++ == 0) stats.line = static_cast<std::int64_t>(row) + 1;
  }
  return column;
}

// The cells mean what they would in a file with a decimal point. An empty one is missing.
TableColumn text_column(std::string name, std::span<const std::string> cells);

struct TextFormat {
  char decimal_mark = kUnknownMark;  // If unknown, the first number that can be read only one way decides.
  bool assume_point = true;          // Until then, 1.234 is a little over one.
  bool keep_all_words = false;       // However many there are, as for a column that is known to be a category.
};

// Reads a column's cells from text, in order.
class ColumnBuilder {
 public:
  // `classifier` must outlive it.
  ColumnBuilder(const CellClassifier& classifier, const TextFormat& format)
      : classifier_(&classifier), format_(format) {}

  // The value of a cell that is a number whatever cells come before it; NaN for any other. `text` is trimmed. Threads
  // may call this together.
  [[nodiscard]] double number_in(std::string_view text) const {
    const double value = parse_short_number(text, format_.decimal_mark);  // With no mark known, only a whole number.
    if (std::isnan(value)) return long_number_in(text);
    return classifier_->is_missing_code(value) ? NAN : value;
  }

  static void append_numbers(std::span<const double> numbers, TableColumn& column) {
    column.cells.append(numbers);
    column.seen(CellKind::kNumber).count += std::ssize(numbers);
  }

  void append(std::string_view text, std::int64_t line, TableColumn& column);

  void restart() { known_words_.clear(); }  // For a new TableColumn.

 private:
  struct TextHash : std::hash<std::string_view> {
    using is_transparent = void;
  };

  struct KnownWord {
    double cell;
    CellKind kind;
  };

  [[nodiscard]] double long_number_in(std::string_view text) const;
  // Both return the cell to store, and leave its kind in kind_.
  double read_cell(std::string_view text, std::int64_t line, TableColumn& column);
  double read_word(std::string_view text, TableColumn& column);

  const CellClassifier* classifier_;
  TextFormat format_;
  std::unordered_map<std::string, KnownWord, TextHash, std::equal_to<>> known_words_;
  std::string last_time_;
  CellKind kind_ = CellKind::kMissing;
};

}  // namespace mlptrain
