#include "options/flag.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <stdexcept>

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

ValueType<std::string> string_value(ValueKind kind, const char* expected) {
  return {kind,
          [=](const std::string& text) {
            if (text.empty()) refuse(expected, text);
            return text;
          },
          [](const std::string& value) { return value; }};
}

}  // namespace

std::string Flag::spelling() const { return is_positional ? placeholder : "--" + name; }

void Flag::assign(const std::vector<std::string>& items) {
  try {
    if (list ? several_words && is_required && items.empty() : items.size() != 1)
      throw InputError("expected one value");
    set(items);
  } catch (const InputError& error) {
    if (std::string_view(error.what()).starts_with(spelling())) throw;
    throw InputError(fmt::format("{}: {}", spelling(), error.what()));
  }
  given = true;
}

void add_flags(Flags& flags, const std::string& group, Flags more) {
  for (Flag& added : more) {
    added.group = group;
    flags.push_back(std::move(added));
  }
}

const Flag& find_flag(const Flags& flags, std::string_view name) {
  const auto found = std::ranges::find(flags, name, &Flag::name);
  if (found == flags.end()) throw std::logic_error(fmt::format("there is no flag named {}", name));
  return *found;
}

std::string spell_as_flag(std::string_view field, std::string_view value) {
  std::string name(field == "batch_size" ? "bs" : field == "learning_rate" ? "lr" : field);
  std::ranges::replace(name, '_', '-');
  return value == "false" ? "--no-" + name : fmt::format("--{}{}{}", name, value.empty() ? "" : " ", value);
}

std::vector<std::string> split_items(std::string_view value) {
  std::vector<std::string> items(1);
  for (std::size_t i = 0; i < value.size(); ++i) {
    const std::string_view rest = value.substr(i);
    if (rest.starts_with("\\,") || rest.starts_with("\\\\")) {
      items.back() += value[++i];
    } else if (value[i] == ',') {
      items.emplace_back();
    } else {
      items.back() += value[i];
    }
  }
  return items;
}

std::string join_items(std::span<const std::string> items) {
  std::string value;
  for (const std::string& item : items) {
    if (&item != items.data()) value += ',';
    for (const char c : item) {
      if (c == ',' || c == '\\') value += '\\';
      value += c;
    }
  }
  return value;
}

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

ValueType<std::string> text_value() { return string_value(ValueKind::kText, "some text"); }

ValueType<std::string> path_value() { return string_value(ValueKind::kPath, "a path"); }

std::size_t parse_choice(const std::string& text, const std::vector<std::string>& names) {
  const auto found = std::ranges::find(names, text);
  if (found != names.end()) return found - names.begin();
  std::string expected = names.front();
  for (std::size_t i = 1; i < names.size(); ++i) expected += (i + 1 < names.size() ? ", " : " or ") + names[i];
  refuse(expected, text);
}

Flag paths_flag(std::string name, std::string help, std::vector<std::string>& target) {
  Flag result = flag(std::move(name), "FILE...", std::move(help), target, path_value()).unsplit().last_use_wins();
  result.several_words = true;
  return result;
}

Flag switch_flag(std::string name, std::string help, bool& target, bool value_when_given) {
  const ValueType<bool> type = {
      ValueKind::kSwitch,
      [=](const std::string& text) { return (parse_choice(text, {"true", "false"}) == 0) == value_when_given; },
      [=](const bool& value) { return value == value_when_given ? "true" : "false"; }};
  return flag(std::move(name), "", std::move(help), target, type);
}

}  // namespace mlptrain
