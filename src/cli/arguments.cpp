// The only file that includes CLI11, which is slow to compile.
#include "cli/arguments.hpp"

#include <fmt/format.h>

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <algorithm>

#include "cli/console.hpp"
#include "mlptrain/error.hpp"
#include "options/config.hpp"

namespace mlptrain::cli {
namespace {

using Uses = std::vector<std::vector<std::string>>;  // The words of each use of one flag.

// CLI11 only collects the words of each use; the flag converts and checks them.
void declare(CLI::App& parser, const Flag& flag, Uses& uses) {
  const auto add_use = [&uses](const std::vector<std::string>& words) {
    uses.push_back(words);
    return true;
  };
  if (flag.kind == ValueKind::kSwitch) {
    parser.add_flag(flag.spelling())->each([add_use](const std::string& word) { add_use({word}); });
    return;
  }
  CLI::Option* option = parser.add_option(flag.spelling(), add_use)->type_name(flag.placeholder)->trigger_on_parse();
  if (flag.several_words) option->expected(1, -1)->allow_extra_args();
}

void assign_uses(Flag& flag, Uses uses, bool has_config) {
  if (flag.kind == ValueKind::kPath && uses.front() != uses.back()) {
    defer_warning(fmt::format("{} is given more than once, and the last, \"{}\", replaces \"{}\"", flag.spelling(),
                              fmt::join(uses.back(), " "), fmt::join(uses.front(), " ")));
  }
  if (!flag.repeatable) uses.erase(uses.begin(), uses.end() - 1);
  // An empty value clears a config file's setting. Without such a file, it is more likely a shell variable left unset.
  if (has_config && uses == Uses{{""}} && flag.recorded && !flag.is_required && flag.get().empty()) {
    flag.given = true;
    return;
  }
  std::vector<std::string> items;
  for (const std::vector<std::string>& words : uses)
    std::ranges::copy(flag.comma_separated ? split_items(words.front()) : words, std::back_inserter(items));
  flag.assign(items);
}

[[noreturn]] void refuse(const Command& command, std::string_view problem) {
  throw InputError(fmt::format("{}; see `mlptrain {} --help`", problem, command.name));
}

}  // namespace

Request parse_arguments(Command& command, std::vector<std::string> arguments) {
  Flags& flags = command.flags;

  CLI::App parser;
  parser.allow_extras();
  const CLI::Option* version = parser.add_flag("--version");
  const CLI::Option* config = parser.add_option("--config")->type_name("FILE")->expected(1);
  std::vector<Uses> uses(flags.size());
  for (std::size_t i = 0; i < flags.size(); ++i) {
    if (!flags[i].is_skipped) declare(parser, flags[i], uses[i]);
  }
  std::ranges::reverse(arguments);  // As CLI11 takes them.
  try {
    parser.parse(arguments);
  } catch (const CLI::CallForHelp&) {
    return Request::kShowHelp;
  } catch (const CLI::ParseError& error) {
    refuse(command, error.what());
  }
  if (version->count() > 0) return Request::kShowVersion;
  for (const std::string& extra : parser.remaining()) {
    if (extra == "--") continue;
    refuse(command, fmt::format("{} \"{}\"", extra.starts_with("--") ? "unknown flag" : "unexpected argument", extra));
  }

  // In `resume --data moved.csv RUN`, the last word is the positional one.
  const auto positional = std::ranges::find_if(flags, &Flag::is_positional);
  for (std::size_t i = 0; i < flags.size(); ++i) {
    if (uses[i].empty()) continue;
    std::vector<std::string>& last = uses[i].back();
    if (last.size() > 1 && positional != flags.end() && !positional->given &&
        uses[positional - flags.begin()].empty()) {
      positional->assign({last.back()});
      last.pop_back();
    }
    assign_uses(flags[i], uses[i], config->count() > 0);
  }
  for (const Flag& flag : flags) {
    if (!flag.given || flag.rival.empty() || !find_flag(flags, flag.rival).given ||
        find_flag(flags, flag.rival).get().empty())
      continue;
    defer_warning(fmt::format("{} has no effect beside --{}", flag.spelling(), flag.rival));
  }
  if (config->count() > 0) read_config(config->results().front(), flags);
  for (const Flag& flag : flags) {
    if (flag.is_required && !flag.given) refuse(command, flag.spelling() + " is required");
  }
  return Request::kRun;
}

}  // namespace mlptrain::cli
