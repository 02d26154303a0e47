// The types of value that settings have, and how each is read from text and written back.
#pragma once

#include <concepts>
#include <cstdint>
#include <functional>
#include <limits>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace mlptrain {

enum class ValueKind { kSwitch, kNumber, kText, kPath };

// Whether TOML and JSON take the item without quotes. A list of numbers may hold a duration too, which they do not.
inline bool is_literal(const std::string& item, ValueKind kind) {
  return kind == ValueKind::kSwitch || (kind == ValueKind::kNumber && item.find_first_of("dhms") == std::string::npos);
}

template <class T>
struct ValueType {
  ValueKind kind;
  std::function<T(const std::string&)> parse;   // Throws InputError: `expected ..., found "..."`.
  std::function<std::string(const T&)> format;  // No text means that the value is not set.
  bool holds_commas = false;                    // A list of such values cannot be written with commas between them.
};

std::int64_t parse_whole_number(const std::string& text, std::int64_t min, std::int64_t max);
std::size_t parse_choice(const std::string& text, std::span<const std::string_view> names);
std::vector<int> parse_widths(const std::string& text);  // "64,64" or "64x64"

template <class T>
ValueType<T> whole_number(std::int64_t min, std::int64_t max = std::numeric_limits<std::int64_t>::max()) {
  if (std::cmp_less(std::numeric_limits<T>::max(), max)) max = static_cast<std::int64_t>(std::numeric_limits<T>::max());
  return {ValueKind::kNumber,
          [=](const std::string& text) { return static_cast<T>(parse_whole_number(text, min, max)); },
          [](const T& value) { return std::to_string(value); }};
}

// For a variable in which `unset` stands for "not given", as the empty string does for text.
template <class T>
ValueType<T> or_unset(ValueType<T> type, T unset = {}) {
  type.format = [format = type.format, unset](const T& value) { return value == unset ? "" : format(value); };
  return type;
}

ValueType<double> positive_number();
ValueType<double> non_negative_number();
ValueType<double> fraction();  // From 0, below 1.
ValueType<std::string> text_value();
ValueType<std::string> one_of(std::span<const std::string_view> names);  // The names must be constants.
ValueType<bool> on_or_off(bool value_when_on = true);

// A variable, which must outlive it, as items of text: one item, or any number if the variable is a list.
struct Binding {
  ValueKind kind = ValueKind::kText;
  bool list = false, comma_separated = false;
  std::function<void(const std::vector<std::string>&)> set = {};  // Throws InputError.
  std::function<std::vector<std::string>()> get = {};             // It gives no item where the variable is not set.
};

const std::string& only_item(const std::vector<std::string>& items);  // Throws InputError unless there is just one.

// `Target` is T, std::optional<T> or a vector of T.
template <class Target, class T>
Binding bind_value(Target& target, const ValueType<T>& type) {
  constexpr bool kIsList = std::derived_from<Target, std::vector<T>>;
  Binding binding = {type.kind, kIsList, kIsList && !type.holds_commas};
  binding.set = [&target, parse = type.parse](const std::vector<std::string>& items) {
    if constexpr (kIsList) {
      target.clear();
      for (const std::string& item : items) target.push_back(parse(item));
    } else {
      target = parse(only_item(items));
    }
  };
  binding.get = [&target, format = type.format] {
    std::vector<std::string> items;
    if constexpr (kIsList) {
      for (const T& value : target) items.push_back(format(value));
    } else if (const std::optional<T> value = target; value && !format(*value).empty()) {
      items.push_back(format(*value));
    }
    return items;
  };
  return binding;
}

}  // namespace mlptrain
