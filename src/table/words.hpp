// Comparing and quoting users' text. Nothing here depends on the locale.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace mlptrain {

constexpr bool is_digit(char c) { return c >= '0' && c <= '9'; }
constexpr bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }

bool is_ascii(std::string_view text);
bool is_utf8(std::string_view text);

std::string_view trim_padding(std::string_view text);

// Removes spaces, control characters and no-break spaces from both ends.
inline std::string_view trim(std::string_view text) {
  const auto visible = [](char c) { return static_cast<signed char>(c) > ' '; };
  return !text.empty() && visible(text.front()) && visible(text.back()) ? text : trim_padding(text);
}

// Returns the form in which names and levels are compared, which ignores case, padding, Unicode form, '_' for ' ', and
// a closing full stop.
std::string normalized(std::string_view text);

// Whether `word` is in `list`, which has '|' between its words and at both ends.
bool is_listed(std::string_view list, std::string_view word);

std::string quote(std::string_view text);                        // In quotes, on one line, and shortened if long.
std::string count_text(std::int64_t count);                      // "7,409"
std::string counted(std::int64_t count, std::string_view noun);  // "1 row", "7,409 rows"
std::string listed(const std::vector<std::string>& items);       // "a, b, c", or "a, b and 7 more" for a long list.

}  // namespace mlptrain
