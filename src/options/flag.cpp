#include "options/flag.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <stdexcept>

#include "mlptrain/error.hpp"
#include "options/spelling.hpp"

namespace mlptrain {
std::string Flag::spelling() const { return is_positional ? placeholder : "--" + name; }

void Flag::assign(const std::vector<std::string>& items) {
  try {
    if (several_words && is_required && items.empty()) throw InputError("expected one value");
    set(items);
  } catch (const InputError& error) {
    throw InputError(fmt::format("{}: {}", spelling(), error.what()));
  }
  given = true;
}

void Flag::skip() {
  is_skipped = true;
  recorded = false;
  set = [](const std::vector<std::string>& /*items*/) {};
}

void add_flags(Flags& flags, const std::string& group, Flags more) {
  for (Flag& added : more) added.group = group;
  const auto last = std::ranges::find(flags.rbegin(), flags.rend(), group, &Flag::group);
  flags.insert(last == flags.rend() ? flags.end() : last.base(), more.begin(), more.end());
}

Flags setting_flags(const std::vector<Setting>& settings, std::initializer_list<std::string_view> only) {
  Flags flags;
  for (std::size_t group = 0; group < kSettingGroupNames.size(); ++group) {
    for (const Setting& each : settings) {
      const auto& [own_group, placeholder, help, usual, other_name, parameter, last_use_wins] = each.description;
      const std::string name = flag_name(each.name);
      if (own_group != group || (only.size() > 0 && std::ranges::count(only, name) == 0)) continue;
      const bool adds_up = each.list && each.kind == ValueKind::kText && !last_use_wins;
      Flag& added = flags.emplace_back(Flag{each, name, std::string(placeholder), std::string(help), adds_up});
      added.group = kSettingGroupNames.at(group);
      added.default_text = usual;
    }
  }
  return flags;
}

Flag& find_flag(Flags& flags, std::string_view name) {
  return flags[&find_flag(std::as_const(flags), name) - flags.data()];
}

const Flag& find_flag(const Flags& flags, std::string_view name) {
  const auto found = std::ranges::find(flags, name, &Flag::name);
  if (found == flags.end()) throw std::logic_error(fmt::format("there is no flag named {}", name));
  return *found;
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

ValueType<std::string> path_value() {
  const auto parse = [](const std::string& text) {
    return text.empty() ? throw InputError("expected a path, found \"\"") : text;
  };
  return {ValueKind::kPath, parse, std::identity(), /*holds_commas=*/true};
}

Flag switch_flag(std::string name, std::string help, bool& target) {
  return flag(std::move(name), "", std::move(help), target, on_or_off());
}

Flag paths_flag(std::string name, std::string help, std::vector<std::string>& target) {
  Flag result = flag(std::move(name), "FILE...", std::move(help), target, path_value());
  result.several_words = true;
  result.repeatable = false;
  return result;
}

}  // namespace mlptrain
