#include "table/words.hpp"

#include <fmt/core.h>
#include <utf8proc.h>

#include <algorithm>
#include <cstdlib>
#include <memory>

namespace mlptrain {
namespace {

// Unicode's NFKC_Casefold. Text that is not UTF-8 stays as it is.
std::string fold_unicode(std::string_view text) {
  constexpr int kOptions = UTF8PROC_STABLE | UTF8PROC_COMPOSE | UTF8PROC_COMPAT | UTF8PROC_CASEFOLD | UTF8PROC_IGNORE;
  constexpr std::size_t kMaxBytes = 1024;  // Ordering a run of accents takes quadratic time.
  if (text.size() > kMaxBytes) return std::string(text);
  utf8proc_uint8_t* bytes = nullptr;
  const utf8proc_ssize_t count = utf8proc_map(reinterpret_cast<const utf8proc_uint8_t*>(text.data()), std::ssize(text),
                                              &bytes, static_cast<utf8proc_option_t>(kOptions));
  const std::unique_ptr<void, void (*)(void*)> owner(bytes, std::free);
  return count < 0 ? std::string(text) : std::string(reinterpret_cast<const char*>(bytes), count);
}

}  // namespace

bool is_ascii(std::string_view text) {
  unsigned char bits = 0;
  for (const char c : text) bits |= c;
  return bits < 0x80;
}

bool is_utf8(std::string_view text) {
  return utf8proc_decompose(reinterpret_cast<const utf8proc_uint8_t*>(text.data()), std::ssize(text), nullptr, 0,
                            UTF8PROC_STABLE) >= 0;
}

std::string_view trim_padding(std::string_view text) {
  const auto is_padding = [](char c) { return static_cast<unsigned char>(c) <= ' '; };
  for (std::size_t before = 0; before != text.size();) {
    before = text.size();
    while (!text.empty() && is_padding(text.front())) text.remove_prefix(1);
    while (!text.empty() && is_padding(text.back())) text.remove_suffix(1);
    for (const std::string_view space : {"\u00a0", "\u202f", "\u3000", "\ufeff"}) {
      if (text.starts_with(space)) text.remove_prefix(space.size());
      if (text.ends_with(space)) text.remove_suffix(space.size());
    }
  }
  return text;
}

std::string normalized(std::string_view text) {
  std::string normal;
  if (!is_ascii(text)) {
    text = normal = fold_unicode(text);
  }
  std::string result;
  bool gap = false;
  for (const char c : text) {
    if (static_cast<unsigned char>(c) <= ' ' || c == '_') {
      gap = !result.empty();
      continue;
    }
    if (gap) result += ' ';
    gap = false;
    result += is_letter(c) ? static_cast<char>(c | 0x20) : c;
  }
  if (result.size() > 1 && result.back() == '.') result.pop_back();
  return result;
}

bool is_listed(std::string_view list, std::string_view word) {
  if (word.empty() || word.find('|') != std::string_view::npos) return false;
  for (std::size_t at = list.find(word); at != std::string_view::npos; at = list.find(word, at + 1)) {
    if (list[at - 1] == '|' && list[at + word.size()] == '|') return true;
  }
  return false;
}

std::string quote(std::string_view text) {
  constexpr std::size_t kMaxBytes = 80;
  std::size_t end = std::min(text.size(), kMaxBytes);
  while (end > 0 && end < text.size() && (text[end] & 0xc0) == 0x80) --end;  // Cut between UTF-8 characters.
  std::string shown(text.substr(0, end));
  std::ranges::replace_if(shown, [](char c) { return c == '\n' || c == '\0'; }, ' ');
  return fmt::format("\"{}{}\"", shown, end < text.size() ? "..." : "");
}

std::string count_text(std::int64_t count) {
  std::string digits = std::to_string(count);
  for (auto at = std::ssize(digits) - 3; at > (count < 0 ? 1 : 0); at -= 3) digits.insert(digits.begin() + at, ',');
  return digits;
}

std::string counted(std::int64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count_text(count), noun, count == 1 ? "" : "s");
}

std::string listed(const std::vector<std::string>& items) {
  constexpr std::size_t kMaxItems = 40;
  std::string text;
  for (std::size_t i = 0; i < std::min(items.size(), kMaxItems); ++i) text.append(i > 0 ? ", " : "").append(items[i]);
  if (items.size() > kMaxItems) text += fmt::format(" and {} more", items.size() - kMaxItems);
  return text;
}

}  // namespace mlptrain
