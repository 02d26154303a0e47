#include "api/values.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

#include "core/shape.hpp"
#include "mlptrain/error.hpp"

namespace mlptrain {
namespace {

[[noreturn]] void refuse(std::string_view expected, const std::string& text) {
  throw InputError(fmt::format("expected {}, found \"{}\"", expected, text));
}

template <class T>
std::optional<T> read_number(const std::string& text) {
  T value{};
  const char* end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, value);
  return error == std::errc() && stop == end ? std::optional(value) : std::nullopt;
}

ValueType<double> real_number(const char* expected, bool (*accepts)(double)) {
  return {ValueKind::kNumber,
          [=](const std::string& text) {
            const std::optional<double> value = read_number<double>(text);
            if (!value || !std::isfinite(*value) || !accepts(*value)) refuse(expected, text);
            return *value + 0.0;  // Turns -0 into 0.
          },
          [](const double& value) { return fmt::format("{}", value); }};
}

}  // namespace

std::int64_t parse_whole_number(const std::string& text, std::int64_t min, std::int64_t max) {
  const std::optional<std::int64_t> value = read_number<std::int64_t>(text);
  if (value && *value >= min && *value <= max) return *value;
  refuse(max == std::numeric_limits<std::int64_t>::max() ? fmt::format("a whole number of at least {}", min)
                                                         : fmt::format("a whole number from {} to {}", min, max),
         text);
}

ValueType<double> positive_number() {
  return real_number("a number above 0", [](double value) { return value > 0; });
}

ValueType<double> non_negative_number() {
  return real_number("a number of at least 0", [](double value) { return value >= 0; });
}

ValueType<double> fraction() {
  return real_number("a number of at least 0 and below 1", [](double value) { return value >= 0 && value < 1; });
}

std::size_t parse_choice(const std::string& text, std::span<const std::string_view> names) {
  const auto found = std::ranges::find(names, text);
  if (found != names.end()) return found - names.begin();
  std::string expected(names.front());
  for (std::size_t i = 1; i < names.size(); ++i) expected.append(i + 1 < names.size() ? ", " : " or ").append(names[i]);
  refuse(expected, text);
}

std::vector<int> parse_widths(const std::string& text) {
  std::vector<int> widths;
  for (std::size_t begin = 0, end = 0; end != text.npos; begin = end + 1) {
    end = text.find_first_of(",x", begin);
    widths.push_back(static_cast<int>(parse_whole_number(text.substr(begin, end - begin), 1, kMaxHiddenWidth)));
  }
  return widths;
}

ValueType<std::string> text_value() {
  const auto parse = [](const std::string& text) {
    if (text.empty()) refuse("some text", text);
    return text;
  };
  return {ValueKind::kText, parse, std::identity()};
}

ValueType<std::string> one_of(std::span<const std::string_view> names) {
  return {ValueKind::kText, [=](const std::string& text) { return std::string(names[parse_choice(text, names)]); },
          std::identity()};
}

ValueType<bool> on_or_off(bool value_when_on) {
  static constexpr std::array<std::string_view, 2> kWords = {"true", "false"};
  return {ValueKind::kSwitch,
          [=](const std::string& text) { return (parse_choice(text, kWords) == 0) == value_when_on; },
          [=](const bool& value) { return std::string(kWords[value == value_when_on ? 0 : 1]); }};
}

const std::string& only_item(const std::vector<std::string>& items) {
  if (items.size() != 1) throw InputError("expected one value");
  return items.front();
}

}  // namespace mlptrain
