#include "options/config.hpp"

#include <fmt/core.h>
#include <toml++/toml.h>

#include <algorithm>
#include <cerrno>
#include <fstream>
#include <sstream>
#include <system_error>

#include "mlptrain/error.hpp"

namespace mlptrain {
namespace {

toml::table parse_toml(const std::filesystem::path& file) {
  std::ifstream stream(file, std::ios::binary);
  stream.peek();  // A folder opens, and fails only when it is read.
  if (stream.fail()) {
    throw InputError(fmt::format("cannot read {}: {}", file.string(), std::generic_category().message(errno)));
  }
  std::ostringstream text;  // toml++ seeks in a stream, which a pipe would refuse.
  text << stream.rdbuf();
  try {
    return toml::parse(text.str());
  } catch (const toml::parse_error& error) {
    throw InputError(
        fmt::format("{}:{}: not valid TOML: {}", file.string(), error.source().begin.line, error.description()));
  }
}

// A value as it would be typed on the command line. A list within a list is one comma-separated value.
std::string as_typed(const toml::node& node) {
  if (const auto* text = node.as_string()) return text->get();
  if (const auto* whole = node.as_integer()) return std::to_string(whole->get());
  if (const auto* real = node.as_floating_point()) return fmt::format("{}", real->get());
  if (const auto* truth = node.as_boolean()) return truth->get() ? "true" : "false";
  if (!node.is_array()) throw InputError("expected text, a number, true or false, or a list of those");
  std::vector<std::string> items;
  for (const toml::node& item : *node.as_array()) items.push_back(as_typed(item));
  return join_items(items);
}

std::vector<std::string> items_of(const toml::node& node, const Flag& flag) {
  if (!node.is_array()) return flag.comma_separated ? split_items(as_typed(node)) : std::vector{as_typed(node)};
  // Where each item is itself a list, as in a sweep's --hidden, [128, 128] is one item, as it is in a run's config.
  if (flag.list && !flag.comma_separated && node.is_homogeneous(toml::node_type::integer)) return {as_typed(node)};
  std::vector<std::string> items;
  for (const toml::node& item : *node.as_array()) items.push_back(as_typed(item));
  return items;
}

std::string toml_item(const std::string& item, ValueKind kind) {
  if (kind == ValueKind::kSwitch || kind == ValueKind::kNumber) return item;
  std::ostringstream text;
  text << toml::toml_formatter(toml::value(item), toml::format_flags::allow_unicode_strings);
  return text.str();
}

}  // namespace

void read_config(const std::filesystem::path& file, Flags& flags) {
  for (const auto& [key, node] : parse_toml(file)) {
    std::string name(key.str());
    std::ranges::replace(name, '_', '-');
    try {
      const auto flag = std::ranges::find(flags, name, &Flag::name);
      if (flag == flags.end()) {
        throw InputError(
            fmt::format("unknown setting \"{}\"; settings have the names of this command's flags, and "
                        "stand under no [heading]",
                        key.str()));
      }
      if (!flag->given) flag->assign(items_of(node, *flag));
    } catch (const InputError& error) {
      throw InputError(fmt::format("{}:{}: {}", file.string(), node.source().begin.line, error.what()));
    }
  }
}

std::vector<std::string> recorded_items(const Flag& flag) {
  std::vector<std::string> items = flag.get();
  for (std::string& item : items) {
    if (flag.kind == ValueKind::kPath && item != "-") item = std::filesystem::absolute(item).string();
  }
  return items;
}

std::string config_text(const Flags& flags) {
  std::string text;
  for (const Flag& flag : flags) {
    std::string value;
    for (const std::string& item : recorded_items(flag)) {
      value += (value.empty() ? "" : ", ") + toml_item(item, flag.kind);
    }
    if (!flag.recorded || value.empty()) continue;
    text += fmt::format("{} = {}\n", flag.name, flag.list ? fmt::format("[{}]", value) : value);
  }
  return text;
}

std::string shell_command(std::string_view start, const Flags& flags, const Flags& defaults) {
  std::string command(start);
  for (const Flag& flag : flags) {
    if (!flag.recorded || flag.get() == find_flag(defaults, flag.name).get()) continue;
    std::vector<std::string> values = recorded_items(flag);
    if (flag.comma_separated) values = {join_items(values)};
    for (const std::string& value : values) {
      if (!flag.is_positional) command += " --" + flag.name;
      if (flag.kind != ValueKind::kSwitch) command += " " + shell_quoted(value);
    }
  }
  return command;
}

std::string shell_quoted(std::string_view word) {
  constexpr std::string_view kPlain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+.,:/@%";
  if (!word.empty() && word.find_first_not_of(kPlain) == std::string_view::npos) return std::string(word);
  std::string quoted = "'";
  for (const char c : word) quoted += c == '\'' ? "'\\''" : std::string(1, c);
  return quoted + "'";
}

}  // namespace mlptrain
