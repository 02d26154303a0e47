// Numbers as people and programs write them.
#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>
#include <string_view>

namespace mlptrain {

// Reads all of `text`: a sign (the typographic minus too), digits that may be grouped in thousands, `decimal_mark`
// ('.' or ','), an exponent. A number too large for a double is infinite; "inf" and "nan" are not numbers.
std::optional<double> parse_number(std::string_view text, char decimal_mark);

// What a cell says of its column's decimal mark.
enum class MarkEvidence : std::uint8_t {
  kNotNumber,
  kNone,         // 12
  kPoint,        // 1.5 and 1,234,567
  kComma,        // 1,5 and 1.234,5
  kEitherPoint,  // 1.234
  kEitherComma,  // 1,234
};

// A number with either decimal mark. Where it has two readings, the value takes its mark for a decimal one.
struct MarkedNumber {
  double value = 0;
  MarkEvidence evidence = MarkEvidence::kNotNumber;
  std::int32_t as_thousands = 0;  // The other reading, where there are two.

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

// As read_number, for a number such as -12.5 of up to eight characters after its sign; kNotNumber for anything else.
// Most cells of most files are such. They are parsed in one 64-bit word, with no loop whose end could be mispredicted.
[[gnu::always_inline]] inline MarkedNumber read_short_number(std::string_view text) {
  static_assert(std::endian::native == std::endian::little);
  constexpr std::uint64_t kEachByte = 0x0101'0101'0101'0101;
  if (text.empty()) return {};
  const bool negative = text.front() == '-';
  text.remove_prefix(negative ? 1 : 0);
  const std::size_t size = text.size();
  if (size == 0 || size > 8) return {};
  // The text ends in the word's highest byte. The loads overlap, so that none reads past it.
  const auto load = [&](auto bytes, std::size_t at) {
    std::memcpy(&bytes, text.data() + at, sizeof bytes);
    return std::uint64_t{bytes} << 8 * (8 - size + at);
  };
  std::uint64_t word = size >= 4
                           ? load(std::uint32_t{}, 0) | load(std::uint32_t{}, size - 4)
                           : load(std::uint8_t{}, 0) | load(std::uint8_t{}, size / 2) | load(std::uint8_t{}, size - 1);
  word ^= '0' * kEachByte << 8 * (8 - size);
  const std::uint64_t others = ((word + 0x76 * kEachByte) | word) & 0x80 * kEachByte;  // Bytes that are not digits.
  int decimals = 0;
  char mark = 0;
  if (others != 0) {
    decimals = std::countl_zero(others) / 8;
    mark = text[size - 1 - decimals];
    if ((others & (others - 1)) != 0 || (mark != '.' && mark != ',') || decimals == 0 || size == 1U + decimals)
      return {};
    const std::uint64_t before_mark = (others >> 7) - 1;
    word = (word & before_mark) << 8 | (word & ~(before_mark << 8 | 0xff));
  }
  word = (word * 10 + (word >> 8)) & 0x00ff'00ff'00ff'00ff;  // Pairs of digits, then fours, then all eight.
  word = (word * 100 + (word >> 16)) & 0x0000'ffff'0000'ffff;
  word = (word * 10'000 + (word >> 32)) & 0xffff'ffff;
  const bool ambiguous =
      ((decimals ^ 3) | (size > 7 ? 1 : 0) | (text.front() == '0' ? 1 : 0)) == 0;  // Without a branch.
  return number_from_digits(static_cast<std::int64_t>(word), decimals, negative, mark, ambiguous);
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
