#include "table/number.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <initializer_list>
#include <string>

#include "table/words.hpp"

namespace mlptrain {
namespace {

// Each take_ function removes what it returns from the front of `text`.
std::string_view take_digits(std::string_view& text) {
  const std::string_view digits(text.begin(), std::ranges::find_if_not(text, is_digit));
  text.remove_prefix(digits.size());
  return digits;
}

std::string_view take_one_of(std::string_view& text, std::initializer_list<std::string_view> choices) {
  for (const std::string_view choice : choices) {
    if (!text.starts_with(choice)) continue;
    text.remove_prefix(choice.size());
    return choice;
  }
  return {};
}

std::string_view take_sign(std::string_view& text) {
  const std::string_view sign = take_one_of(text, {"-", "+", "\u2212", "\u2013"});
  return sign.empty() || sign == "+" ? "" : "-";
}

// Appends the digits before the decimal mark to `plain`. False where they are grouped wrongly.
bool take_whole_part(std::string_view& text, char decimal_mark, std::string& plain) {
  const std::string_view first = take_digits(text);
  plain += first;
  const std::string_view separator =
      take_one_of(text, {decimal_mark == '.' ? "," : ".", " ", "'", "\u00a0", "\u202f", "\u2009", "\u2019"});
  if (separator.empty()) return true;
  if (first.empty() || first.size() > 3 || first[0] == '0') return false;
  while (true) {
    const std::string_view group = take_digits(text);
    plain += group;
    if (take_one_of(text, {separator}).empty()) return group.size() == 3;
    const bool indian = group.size() == 2 && separator == "," && first.size() <= 2;  // 12,34,567
    if (group.size() != 3 && !indian) return false;
  }
}

// Parses a number with any grouping, sign or decimal mark, by rewriting it in the plain form that from_chars reads.
std::optional<double> parse_spelled(std::string_view text, char decimal_mark) {
  std::string plain(take_sign(text));
  const std::size_t length = plain.size() + text.size();
  if (!take_whole_part(text, decimal_mark, plain)) return std::nullopt;
  const bool grouped = plain.size() + text.size() < length;
  if (text.starts_with(decimal_mark)) {
    text.remove_prefix(1);
    if (text.empty() && decimal_mark == ',') return std::nullopt;
    plain.append(".").append(take_digits(text));
  }
  bool tiny = plain.find_first_of("123456789") > plain.find('.');  // Whether a value out of range is too small.
  const bool fortran = plain.find('.') != std::string::npos && (text.starts_with("D+") || text.starts_with("D-"));
  if (fortran || text.starts_with('e') || text.starts_with('E')) {
    if (grouped) return std::nullopt;
    text.remove_prefix(1);
    const std::string_view sign = take_sign(text);
    tiny = !sign.empty();
    plain.append("e").append(sign).append(take_digits(text));
  }
  double value = 0;
  const auto [end, error] = std::from_chars(plain.data(), plain.data() + plain.size(), value);
  if (!text.empty() || error == std::errc::invalid_argument || end != plain.data() + plain.size()) return std::nullopt;
  if (error == std::errc::result_out_of_range) return tiny ? 0 : HUGE_VAL;
  return value;
}

std::optional<double> parse_plain(std::string_view text) {
  double value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  return error == std::errc() && end == text.end() && std::isfinite(value) ? std::optional(value) : std::nullopt;
}

}  // namespace

std::optional<double> parse_number(std::string_view text, char decimal_mark) {
  if (text.empty() || is_letter(text.front())) return std::nullopt;
  const std::optional<double> plain = decimal_mark == '.' ? parse_plain(text) : std::nullopt;
  return plain ? plain : parse_spelled(text, decimal_mark);
}

double rounded(double value, int significant_digits) {
  std::array<char, 32> text{};
  const char* end =
      std::to_chars(text.begin(), text.end(), value, std::chars_format::scientific, significant_digits - 1).ptr;
  std::from_chars(text.begin(), end, value);
  return value;
}

MarkedNumber read_number(std::string_view text) {
  if (const MarkedNumber number = read_short_number(text); number.evidence != MarkEvidence::kNotNumber) return number;
  if (text.empty() || is_letter(text.front())) return {};
  const char* mark = std::ranges::find_if(text, [](char c) { return c == '.' || c == ','; });
  const MarkEvidence point = mark == text.end() ? MarkEvidence::kNone : MarkEvidence::kPoint;
  // An ambiguous number such as 1.234 never gets here, since read_short_number has taken it.
  if (const std::optional<double> plain = parse_plain(text)) return {*plain, point};
  const std::optional<double> by_point = parse_spelled(text, '.');
  const std::optional<double> by_comma = mark == text.end() ? std::nullopt : parse_spelled(text, ',');
  if (!by_comma) return by_point ? MarkedNumber{*by_point, point} : MarkedNumber();
  if (!by_point) return {*by_comma, MarkEvidence::kComma};
  return *mark == '.' ? MarkedNumber{*by_point, MarkEvidence::kEitherPoint, static_cast<std::int32_t>(*by_comma)}
                      : MarkedNumber{*by_comma, MarkEvidence::kEitherComma, static_cast<std::int32_t>(*by_point)};
}

}  // namespace mlptrain
