// Numbers as people and programs write them.
#pragma once

#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

namespace mlptrain {

inline constexpr char kUnknownMark = '0';  // No number has a digit where its mark would be.

// The same value as parse_number gives, for a short number such as -12.5; NaN for anything else. Most cells of most
// files are such, and this takes a third of from_chars's time. The digits and the power of ten are both exact in a
// double, so their quotient is rounded correctly.
inline double parse_short_number(std::string_view text, char decimal_mark) {
  static constexpr std::array<double, 16> kPowersOfTen = {1e0, 1e1, 1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                                          1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15};
  if (text.empty() || text.size() >= kPowersOfTen.size()) return NAN;
  const bool negative = text.front() == '-';
  const char* next = text.begin() + (negative ? 1 : 0);
  std::int64_t digits = 0;
  const auto take_digits = [&] {
    const char* first = next;
    for (; next != text.end() && static_cast<unsigned char>(*next - '0') < 10; ++next)
      digits = 10 * digits + (*next - '0');
    return next - first;
  };
  if (take_digits() == 0) return NAN;
  std::ptrdiff_t decimals = 0;
  if (next != text.end()) {
    if (*next++ != decimal_mark) return NAN;
    decimals = take_digits();
    if (decimals == 0 || next != text.end()) return NAN;
  }
  return static_cast<double>(digits) / kPowersOfTen[decimals] * (1 - 2 * static_cast<int>(negative));
}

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

// With either decimal mark.
inline bool is_number(std::string_view text) { return mark_evidence(text) != MarkEvidence::kNotNumber; }

}  // namespace mlptrain
