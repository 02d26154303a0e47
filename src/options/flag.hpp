// A command's options as plain data. One list drives the command line, --help, --config, and what a run records.
#pragma once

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

// How one value is read from text and written back.
template <class T>
struct ValueType {
  ValueKind kind;
  std::function<T(const std::string&)> parse;  // Throws InputError: `expected ..., found "..."`.
  std::function<std::string(const T&)> format;
};

struct Flag {
  std::string name;         // Without the dashes.
  std::string placeholder;  // Stands for the value in --help: "N", "FILE". A switch has none.
  std::string help;
  ValueKind kind = ValueKind::kText;
  std::function<void(const std::vector<std::string>&)> set = {};  // One item, unless it is a list.
  std::function<std::vector<std::string>()> get = {};             // No item where the option is unset.

  bool list = false;
  bool comma_separated = false;  // On the command line, a value holds several items; "\," is a plain comma.
  bool repeatable = false;       // A second use adds to the list; otherwise the last use wins.
  bool several_words = false;    // It takes all the words up to the next flag. One is recorded as a plain value.
  bool is_required = false;
  bool is_positional = false;
  bool recorded = true;  // In a run's config.toml, summary and command.
  bool is_new = false;   // Version 0.1.0 lacked it, so it is part of a stored run's identity only where it is set.
  bool given = false;    // By the command line or a config file.
  std::string group = "Options";
  std::string rival = {};         // A flag that does the same job another way, and wins if both are set.
  std::string default_text = {};  // For --help, in place of the value.
  std::string implied = {};  // Of a new flag: the value that version 0.1.0 worked with, and that so counts as not set.

  // Chained onto a new flag.
  Flag required() && { return with(is_required, true); }
  Flag positional() && { return with(is_positional, true).required(); }
  Flag unrecorded() && { return with(recorded, false); }
  Flag last_use_wins() && { return with(repeatable, false); }
  Flag new_since_first_release(std::string value = {}) && { return with(is_new, true).with_implied(std::move(value)); }
  Flag unsplit() && { return with(comma_separated, false); }
  Flag gives_way_to(std::string other) && { return with(rival, std::move(other)); }
  Flag default_is(std::string text) && { return with(default_text, std::move(text)); }

  [[nodiscard]] bool is_recorded_as_list() const { return list && (!several_words || get().size() > 1); }
  [[nodiscard]] std::string spelling() const;          // "--epochs", or a positional's placeholder.
  void assign(const std::vector<std::string>& items);  // Sets it and marks it as given; errors name the flag.

 private:
  Flag with_implied(std::string value) && { return with(implied, std::move(value)); }

  template <class Field>
  Flag with(Field& field, Field value) {
    field = std::move(value);
    return std::move(*this);
  }
};

// Flags refer to the variables that they set, which must outlive them.
using Flags = std::vector<Flag>;

// Appends `more` under a heading of --help.
void add_flags(Flags& flags, const std::string& group, Flags more);

// The flag must be there.
const Flag& find_flag(const Flags& flags, std::string_view name);

// The flag that sets a field of the library's options, for setting_speller.
std::string spell_as_flag(std::string_view field, std::string_view value);

std::vector<std::string> split_items(std::string_view value);
std::string join_items(std::span<const std::string> items);

// ---- Types of value

std::int64_t parse_whole_number(const std::string& text, std::int64_t min, std::int64_t max);

template <class T>
ValueType<T> whole_number(std::int64_t min, std::int64_t max = std::numeric_limits<std::int64_t>::max()) {
  if (std::cmp_less(std::numeric_limits<T>::max(), max)) max = static_cast<std::int64_t>(std::numeric_limits<T>::max());
  return {ValueKind::kNumber,
          [=](const std::string& text) { return static_cast<T>(parse_whole_number(text, min, max)); },
          [](const T& value) { return std::to_string(value); }};
}

ValueType<double> positive_number();
ValueType<double> non_negative_number();
ValueType<double> fraction();  // From 0, below 1.
ValueType<std::string> text_value();
ValueType<std::string> path_value();  // Recorded as an absolute path.

std::size_t parse_choice(const std::string& text, const std::vector<std::string>& names);

// `names` are in the order of the enumerators, from 0.
template <class Enum>
ValueType<Enum> one_of(const std::vector<std::string>& names) {
  return {ValueKind::kText, [=](const std::string& text) { return static_cast<Enum>(parse_choice(text, names)); },
          [=](const Enum& value) { return names.at(static_cast<std::size_t>(value)); }};
}

// For a variable in which `unset` stands for "not given", as the empty string does for text.
template <class T>
ValueType<T> or_unset(ValueType<T> type, T unset) {
  type.format = [format = type.format, unset](const T& value) { return value == unset ? "" : format(value); };
  return type;
}

// ---- Flags, by the variable that they set. Its value at this point is the default.

Flag switch_flag(std::string name, std::string help, bool& target, bool value_when_given = true);

// `Target` is T or std::optional<T>.
template <class Target, class T>
Flag flag(std::string name, std::string placeholder, std::string help, Target& target, const ValueType<T>& type) {
  Flag result = {std::move(name), std::move(placeholder), std::move(help), type.kind};
  result.set = [&target, parse = type.parse](const std::vector<std::string>& items) { target = parse(items.front()); };
  result.get = [&target, format = type.format] {
    const std::optional<T> value = target;
    const std::string text = value ? format(*value) : "";
    return std::vector<std::string>(text.empty() ? 0 : 1, text);
  };
  return result;
}

template <class T>
Flag flag(std::string name, std::string placeholder, std::string help, std::vector<T>& target,
          const ValueType<T>& type) {
  Flag result = {std::move(name), std::move(placeholder), std::move(help), type.kind};
  result.set = [&target, parse = type.parse](const std::vector<std::string>& items) {
    target.clear();
    for (const std::string& item : items) target.push_back(parse(item));
  };
  result.get = [&target, format = type.format] {
    std::vector<std::string> items(target.size());
    for (std::size_t i = 0; i < items.size(); ++i) items[i] = format(target[i]);
    return items;
  };
  result.list = result.comma_separated = result.repeatable = true;
  return result;
}

Flag paths_flag(std::string name, std::string help, std::vector<std::string>& target);  // Files and folders.

}  // namespace mlptrain
