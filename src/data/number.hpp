// Numbers as people and programs write them.
#pragma once

#include <optional>
#include <string_view>

namespace mlptrain {

// Reads all of `text`: a sign (the typographic minus too), digits that may be grouped in thousands, `decimal_mark`
// ('.' or ','), an exponent. A number too large for a double is infinite; "inf" and "nan" are not numbers.
std::optional<double> parse_number(std::string_view text, char decimal_mark);

// What a cell says of its column's decimal mark.
enum class MarkEvidence {
  kNotNumber,
  kNone,         // 12
  kPoint,        // 1.5 and 1,234,567
  kComma,        // 1,5 and 1.234,5
  kEitherPoint,  // 1.234
  kEitherComma,  // 1,234
};

MarkEvidence mark_evidence(std::string_view text);

}  // namespace mlptrain
