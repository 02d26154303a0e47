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

// Without the spaces, control characters and no-break spaces at either end.
inline std::string_view trim(std::string_view text) {
  const auto visible = [](char c) { return static_cast<signed char>(c) > ' '; };
  return !text.empty() && visible(text.front()) && visible(text.back()) ? text : trim_padding(text);
}

// Equal for names and levels that differ only in case, padding, Unicode form, '_' for ' ', or a closing full stop.
std::string normalized(std::string_view text);

// `list` is words with '|' between them and at both ends.
bool is_listed(std::string_view list, std::string_view word);

std::string quote(std::string_view text);                        // On one line, and shortened where it is long.
std::string count_text(std::int64_t count);                      // "7,409"
std::string counted(std::int64_t count, std::string_view noun);  // "1 row", "7,409 rows"
std::string listed(const std::vector<std::string>& items);       // "a, b, c", with a long list's end only counted.

}  // namespace mlptrain
