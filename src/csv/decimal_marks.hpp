// Choosing each column's decimal mark from all of its numbers, so that the order of the rows plays no part.
#pragma once

#include <span>
#include <vector>

#include "table/number.hpp"
#include "table/text_format.hpp"

namespace mlptrain {

// The mark that a column's own numbers show, or kUnknownMark.
char evident_mark(const MarkCounts& counts);

// Returns '.', ',' or kUnknownMark for each column. One mark holds for the whole file, unless a column plainly uses the
// other. Where nothing in the file decides, the format of the model's training file, `trained`, does.
std::vector<char> choose_marks(std::span<const MarkCounts> columns, char delimiter, const TextFormat& trained);

}  // namespace mlptrain
