#include "options/config.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cerrno>
#include <fstream>
#include <iterator>
#include <limits>
#include <set>
#include <sstream>
#include <system_error>
#include <toml.hpp>

#include "mlptrain/error.hpp"
#include "table/words.hpp"

namespace mlptrain {
namespace {

// Distributions carry both toml11 3 and 4, which differ in how they tell a place.
#if TOML11_VERSION_MAJOR >= 4
std::size_t line_of(const toml::source_location& place) { return place.first_line_number(); }
std::size_t line_of(const toml::syntax_error& error) { return line_of(error.errors().at(0).locations().at(0).first); }
std::string text_at(const toml::source_location& place) {
  return place.first_line().substr(place.first_column_number() - 1, place.length());
}
#else
std::size_t line_of(const toml::source_location& place) { return place.line(); }
std::size_t line_of(const toml::syntax_error& error) { return line_of(error.location()); }
std::string text_at(const toml::source_location& place) {
  return place.line_str().substr(place.column() - 1, place.region());
}
#endif

// toml11 writes "[error] toml::function: cause", and then several lines of excerpt.
std::string_view cause_of(const toml::syntax_error& error) {
  std::string_view text = error.what();
  text = text.substr(0, text.find('\n'));
  if (text.starts_with("[error] ")) text.remove_prefix(text.find(' ') + 1);
  if (text.starts_with("toml::")) text.remove_prefix(text.find(' ') + 1);
  return text;
}

using Setting = std::pair<std::string, toml::value>;

// The file's keys and values, in the file's order.
std::vector<Setting> parse_toml(const std::filesystem::path& file) {
  std::ifstream stream(file, std::ios::binary);
  stream.peek();  // A folder opens, and fails only when it is read.
  if (stream.fail()) {
    throw InputError(fmt::format("cannot read {}: {}", file.string(), std::generic_category().message(errno)));
  }
  const std::string bytes(std::istreambuf_iterator<char>(stream), {});
  constexpr int kMostOpenBrackets = 256;  // toml11 recurses without a limit.
  for (int open = 0; const char c : bytes) {
    open += c == '[' || c == '{' ? 1 : (c == ']' || c == '}') && open > 0 ? -1 : 0;
    if (open > kMostOpenBrackets) throw InputError(fmt::format("{}: lists are nested too deeply", file.string()));
  }
  std::istringstream text(bytes + '\n');  // toml11 seeks in a stream, which a pipe would refuse.
  try {
    const toml::value document = toml::parse(text, file.string());
    std::vector<Setting> settings(document.as_table().begin(), document.as_table().end());
    std::ranges::sort(settings, {}, [](const Setting& setting) { return line_of(setting.second.location()); });
    return settings;
  } catch (const toml::syntax_error& error) {
    throw InputError(fmt::format("{}:{}: not valid TOML: {}", file.string(), line_of(error), cause_of(error)));
  }
}

// TOML has no way to write text that is not UTF-8, as a path may be. It becomes { bytes = [47, 233] }.
constexpr const char* kBytesKey = "bytes";

std::string bytes_in(const toml::value& list) {
  std::string text;
  for (const toml::value& byte : list.as_array()) {
    if (!byte.is_integer() || byte.as_integer() < 1 || byte.as_integer() > 255) throw InputError("expected bytes");
    text += static_cast<char>(byte.as_integer());
  }
  return text;
}

// A value as it would be typed on the command line. A list within a list is one comma-separated value.
std::string as_typed(const toml::value& node) {
  if (node.is_string()) return toml::get<std::string>(node);
  if (node.is_table() && node.contains(kBytesKey) && node.at(kBytesKey).is_array()) return bytes_in(node.at(kBytesKey));
  // toml11 3 clamps a number that is out of range. The flag gets such a number as it was written, and refuses it.
  const auto number = [&]<class T>(T value) {
    const bool clamped = value == std::numeric_limits<T>::max() || value == std::numeric_limits<T>::lowest();
    return clamped ? text_at(node.location()) : fmt::format("{}", value);
  };
  if (node.is_integer()) return number(node.as_integer());
  if (node.is_floating()) return number(node.as_floating());
  if (node.is_boolean()) return node.as_boolean() ? "true" : "false";
  if (!node.is_array()) throw InputError("expected text, a number, true or false, or a list of those");
  std::vector<std::string> items;
  for (const toml::value& item : node.as_array()) items.push_back(as_typed(item));
  return join_items(items);
}

std::vector<std::string> items_of(const toml::value& node, const Flag& flag) {
  if (!node.is_array()) return flag.comma_separated ? split_items(as_typed(node)) : std::vector{as_typed(node)};
  // Where each item is itself a list, as in a sweep's --hidden, [128, 128] is one item, as it is in a run's config.
  const bool all_integers = !node.as_array().empty() && std::ranges::all_of(node.as_array(), &toml::value::is_integer);
  if (flag.list && !flag.comma_separated && all_integers) return {as_typed(node)};
  std::vector<std::string> items;
  for (const toml::value& item : node.as_array()) items.push_back(as_typed(item));
  return items;
}

// Text goes on one line. toml11 3 would fold it, and leave control characters unescaped.
std::string toml_item(const std::string& item, ValueKind kind) {
  if (is_literal(item, kind)) return item;
  if (!is_utf8(item)) {
    const std::vector<unsigned char> bytes(item.begin(), item.end());
    return fmt::format("{{ {} = [{}] }}", kBytesKey, fmt::join(bytes, ", "));
  }
  std::string text = "\"";
  for (const unsigned char c : item) {
    if (c == '"' || c == '\\') text += '\\';
    text += c < 0x20 || c == 0x7f ? fmt::format("\\u{:04X}", int{c}) : std::string(1, static_cast<char>(c));
  }
  return text + '"';
}

}  // namespace

void read_config(const std::filesystem::path& file, Flags& flags) {
  std::set<std::string> overridden;
  for (const Flag& flag : flags) {
    if (flag.given) overridden.insert({flag.name, flag.rival});
  }
  for (const auto& [key, node] : parse_toml(file)) {
    std::string name = key;
    std::ranges::replace(name, '_', '-');
    try {
      const auto flag = std::ranges::find(flags, name, &Flag::name);
      if (flag == flags.end()) {
        throw InputError(
            fmt::format("unknown setting \"{}\"; settings have the names of this command's flags, and "
                        "stand under no [heading]",
                        key));
      }
      if (!overridden.contains(name)) flag->assign(items_of(node, *flag));
    } catch (const InputError& error) {
      throw InputError(fmt::format("{}:{}: {}", file.string(), line_of(node.location()), error.what()));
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
    text += fmt::format("{} = {}\n", flag.name, flag.is_recorded_as_list() ? fmt::format("[{}]", value) : value);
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
      if (!flag.is_positional && (!flag.several_words || &value == values.data())) command += " --" + flag.name;
      if (flag.kind != ValueKind::kSwitch) command += " " + shell_quoted(value);
    }
  }
  return command;
}

std::string shell_quoted(std::string_view word) {
  constexpr std::string_view kPlain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+.,:/@%";
  if (!word.empty() && word.find_first_not_of(kPlain) == std::string_view::npos) return std::string(word);
  std::string quoted = "'";
  if (!is_utf8(word)) {  // The command is stored in JSON, which holds only UTF-8.
    for (const unsigned char c : word)
      quoted += kPlain.find(static_cast<char>(c)) != kPlain.npos && c != '%' ? std::string(1, static_cast<char>(c))
                                                                             : fmt::format("\\{:03o}", c);
    return fmt::format("\"$(printf -- {}')\"", quoted);
  }
  for (const char c : word) quoted += c == '\'' ? "'\\''" : std::string(1, c);
  return quoted + "'";
}

}  // namespace mlptrain
