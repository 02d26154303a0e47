#include "csv/decimal_marks.hpp"

#include <algorithm>
#include <set>

#include "csv/record_reader.hpp"

namespace mlptrain {
namespace {

using enum MarkEvidence;

// 987 beside many like 1.234, and never one like 1.23.
bool may_be_thousands(const MarkCounts& counts) {
  return counts[kPoint] + counts[kComma] == 0 && counts[kEitherPoint] >= 20 && counts[kNone] > 0;
}

// A file with another delimiter was saved another way. Its 1.500 is not taken for thousands on the old file's word.
char mark_from_training(const MarkCounts& counts, char delimiter, const TextFormat& trained) {
  const bool needs_thousands = counts[trained.decimal_mark == '.' ? kEitherComma : kEitherPoint] > 0;
  const bool saved_alike = delimiter == trained.delimiter || delimiter == kNoDelimiter;
  return saved_alike || !needs_thousands ? trained.decimal_mark : kUnknownMark;
}

}  // namespace

// One slip of the hand, "2,5", must not turn a column of 1.234s into thousands.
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
