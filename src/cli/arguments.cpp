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

// CLI11 only collects the text of each use; the flag converts and checks it.
CLI::Option* declare(CLI::App& parser, const Flag& flag) {
  if (flag.kind == ValueKind::kSwitch) return parser.add_flag(flag.spelling());
  CLI::Option* option = parser.add_option(flag.spelling())->type_name(flag.placeholder)->expected(1);
  return flag.is_positional ? option : option->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
}

// No argument can hold this, so it parts the words that one use of a flag has taken.
constexpr char kWordBreak = '\0';

std::vector<std::string> words_of(const std::string& use) {
  std::vector<std::string> words(1);
  for (const char c : use) c == kWordBreak ? (void)words.emplace_back() : words.back().push_back(c);
  return words;
}

// Makes one argument of all the words that follow such a flag as --data.
std::vector<std::string> join_words(const std::vector<std::string>& arguments, const Flags& flags) {
  std::vector<std::string> joined;
  for (auto next = arguments.begin(); next != arguments.end();) {
    const std::string& argument = joined.emplace_back(*next++);
    const auto flag = std::ranges::find(flags, argument.substr(0, argument.find('=')), &Flag::spelling);
    if (flag == flags.end() || !flag->several_words) continue;
    if (argument == flag->spelling() && next != arguments.end()) joined.push_back(*next++);
    while (next != arguments.end() && (*next == "-" || !next->starts_with('-'))) joined.back() += kWordBreak + *next++;
  }
  return joined;
}

void assign_uses(Flag& flag, std::vector<std::string> uses, bool has_config) {
  if (flag.kind == ValueKind::kPath && uses.front() != uses.back()) {
    defer_warning(fmt::format("{} is given more than once, and the last, \"{}\", replaces \"{}\"", flag.spelling(),
                              fmt::join(words_of(uses.back()), " "), fmt::join(words_of(uses.front()), " ")));
  }
  if (!flag.repeatable) uses.erase(uses.begin(), uses.end() - 1);
  // An empty value clears a config file's setting. Without such a file, it is more likely a shell variable left unset.
  if (has_config && uses == std::vector{std::string()} && flag.recorded && !flag.is_required && flag.get().empty()) {
    flag.given = true;
    return;
  }
  std::vector<std::string> items;
  for (const std::string& use : uses) {
    const std::vector<std::string> more = flag.comma_separated ? split_items(use) : words_of(use);
    items.insert(items.end(), more.begin(), more.end());
  }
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
  std::vector<const CLI::Option*> options;
  options.reserve(flags.size());
  for (const Flag& flag : flags) options.push_back(declare(parser, flag));
  arguments = join_words(arguments, flags);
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
    std::vector<std::string> uses = options[i]->results();
    if (uses.empty()) continue;
    if (const std::size_t last = uses.back().rfind(kWordBreak); last != std::string::npos &&
                                                                positional != flags.end() && !positional->given &&
                                                                options[positional - flags.begin()]->count() == 0) {
      positional->assign({uses.back().substr(last + 1)});
      uses.back().resize(last);
    }
    assign_uses(flags[i], std::move(uses), config->count() > 0);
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
