// Numbers as people and programs write them.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

namespace mlptrain {

// Reads all of `text`: a sign (the typographic minus too), digits that may be grouped in thousands, `decimal_mark`
// ('.' or ','), an exponent. A number too large for a double is infinite; "inf" and "nan" are not numbers.
std::optional<double> parse_number(std::string_view text, char decimal_mark);

double rounded(double value, int significant_digits);  // Rounds in decimal, so that the result prints short.

// What a cell says of its column's decimal mark.
enum class MarkEvidence : std::uint8_t {
  kNotNumber,
  kNone,         // 12
  kPoint,        // 1.5 and 1,234,567
  kComma,        // 1,5 and 1.234,5
  kEitherPoint,  // 1.234
  kEitherComma,  // 1,234
};

// A number with either decimal mark. For one with two readings, such as 1,234, `value` takes the mark as a decimal one.
struct MarkedNumber {
  double value = 0;
  MarkEvidence evidence = MarkEvidence::kNotNumber;
  std::int32_t as_thousands = 0;  // The other reading, 1234, where there are two.

  [[nodiscard]] bool ambiguous() const { return evidence >= MarkEvidence::kEitherPoint; }
};

MarkedNumber read_number(std::string_view text);

// The digits and the power of ten are both exact in a double, so their quotient is rounded correctly.
inline MarkedNumber number_from_digits(std::int64_t digits, int decimals, bool negative, char mark, bool ambiguous) {
  static constexpr std::array<double, 16> kPowersOfTen = {1e0, 1e1, 1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                                          1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15};
  const int evidence = static_cast<int>(ambiguous ? MarkEvidence::kEitherPoint : MarkEvidence::kPoint) + (mark == ',');
  return {static_cast<double>(digits) / kPowersOfTen[decimals] * (1 - 2 * static_cast<int>(negative)),
          decimals == 0 ? MarkEvidence::kNone : static_cast<MarkEvidence>(evidence),
          static_cast<std::int32_t>(negative ? -digits : digits)};
}

// A fast path of read_number for a plain number of up to 15 characters, such as -12.5. It gives kNotNumber for anything
// else. Most cells are such numbers, and this takes a third of from_chars's time.
[[gnu::always_inline]] inline MarkedNumber read_short_number(std::string_view text) {
  if (text.empty() || text.size() > 15) return {};
  const bool negative = text.front() == '-';
  const char *const first = text.begin() + (negative ? 1 : 0), *next = first;
  std::int64_t digits = 0;
  const auto take_digits = [&] {
    const char* start = next;
    for (; next != text.end() && static_cast<unsigned char>(*next - '0') < 10; ++next)
      digits = 10 * digits + (*next - '0');
    return static_cast<int>(next - start);
  };
  const int whole = take_digits();
  if (whole == 0) return {};
  if (next == text.end()) return number_from_digits(digits, 0, negative, 0, false);
  const char mark = *next++;
  const int decimals = take_digits();
  if ((mark != '.' && mark != ',') || decimals == 0 || next != text.end()) return {};
  return number_from_digits(digits, decimals, negative, mark, decimals == 3 && whole <= 3 && *first != '0');
}

inline MarkEvidence mark_evidence(std::string_view text) { return read_number(text).evidence; }

inline bool is_number(std::string_view text) { return mark_evidence(text) != MarkEvidence::kNotNumber; }

// How many of a column's numbers give each kind of evidence.
struct MarkCounts {
  std::array<std::int64_t, static_cast<std::size_t>(MarkEvidence::kEitherComma) + 1> cells = {};

  std::int64_t& operator[](MarkEvidence evidence) { return cells[static_cast<std::size_t>(evidence)]; }
  std::int64_t operator[](MarkEvidence evidence) const { return cells[static_cast<std::size_t>(evidence)]; }
};

}  // namespace mlptrain
