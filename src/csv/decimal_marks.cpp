#include "csv/decimal_marks.hpp"

#include <algorithm>
#include <set>

#include "csv/record_reader.hpp"

namespace mlptrain {
namespace {

using enum MarkEvidence;

// Points may group thousands if a column has whole numbers such as 987 and many such as 1.234, but none such as 1.23.
bool may_be_thousands(const MarkCounts& counts) {
  return counts[kPoint] + counts[kComma] == 0 && counts[kEitherPoint] >= 20 && counts[kNone] > 0;
}

// The training file's mark applies, unless it would read 1.500 as thousands in a file that has another delimiter.
char mark_from_training(const MarkCounts& counts, char delimiter, const TextFormat& trained) {
  const bool needs_thousands = counts[trained.decimal_mark == '.' ? kEitherComma : kEitherPoint] > 0;
  const bool saved_alike = delimiter == trained.delimiter || delimiter == kNoDelimiter;
  return saved_alike || !needs_thousands ? trained.decimal_mark : kUnknownMark;
}

}  // namespace

// A mark needs enough support, so that one mistyped "2,5" cannot turn a column of values like 1.234 into thousands.
char evident_mark(const MarkCounts& counts) {
  if (counts[kComma] > counts[kPoint]) return 4 * counts[kComma] > counts[kEitherPoint] ? ',' : kUnknownMark;
  return 4 * counts[kPoint] > counts[kEitherComma] ? '.' : kUnknownMark;
}

std::vector<char> choose_marks(std::span<const MarkCounts> columns, char delimiter, const TextFormat& trained) {
  std::vector<char> marks(columns.size());
  std::ranges::transform(columns, marks.begin(), evident_mark);
  std::set<char> evident(marks.begin(), marks.end());
  evident.erase(kUnknownMark);
  const bool doubt = evident.size() > 1 || std::ranges::any_of(columns, may_be_thousands);
  const bool assume_point = delimiter == ',' || (delimiter != ';' && !doubt);
  for (std::size_t i = 0; i < columns.size(); ++i) {
    const MarkCounts& counts = columns[i];
    if (marks[i] != kUnknownMark) continue;
    if (evident.size() == 1) {
      marks[i] = *evident.begin();
    } else if (trained.decimal_mark != kUnknownMark) {
      marks[i] = mark_from_training(counts, delimiter, trained);
    } else if (counts[kPoint] + counts[kComma] > 0) {
      marks[i] = counts[kComma] > counts[kPoint] ? '.' : ',';  // The few cells that disagree will be refused.
    } else if (assume_point && counts[kEitherPoint] > 0) {
      marks[i] = '.';
    }
  }
  return marks;
}

}  // namespace mlptrain
