#include "cli/help.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <sstream>

#include "engines/device.hpp"

namespace mlptrain::cli {

extern const char* const kVersion;  // Written at build time by version.cmake.

namespace {

constexpr std::size_t kTermWidth = 29;
constexpr std::size_t kLineWidth = 100;

// A term, and its description wrapped in a column beside it.
std::string entry(std::string_view term, std::string_view description) {
  std::string text;
  std::string line = fmt::format("  {:{}}", term, kTermWidth - 2);
  std::istringstream words{std::string(description)};
  for (std::string word; std::getline(words, word, ' ');) {
    if (line.size() + word.size() >= kLineWidth) {
      text += line + '\n';
      line.assign(kTermWidth, ' ');
    }
    line.append(" ").append(word);
  }
  return text + line + '\n';
}

std::string term_of(const Flag& flag) {
  return flag.is_positional || flag.placeholder.empty() ? flag.spelling() : flag.spelling() + " " + flag.placeholder;
}

std::string flag_entry(const Flag& flag) {
  const std::string usual = flag.default_text.empty() ? join_items(flag.get()) : flag.default_text;
  if (flag.is_required || flag.kind == ValueKind::kSwitch || usual.empty()) return entry(term_of(flag), flag.help);
  return entry(term_of(flag), fmt::format("{} [default: {}]", flag.help, usual));
}

std::string usage(const Command& command, std::string_view name) {
  std::string line = fmt::format("mlptrain {}", name);
  for (const Flag& flag : command.flags) {
    if (flag.is_required) line += " " + term_of(flag);
  }
  return line + " [flags]";
}

std::string flags_and_examples(const Command& command) {
  std::vector<std::string> groups;
  for (const Flag& flag : command.flags) {
    if (std::ranges::count(groups, flag.group) == 0) groups.push_back(flag.group);
  }
  const std::string general = Flag{}.group;
  if (std::ranges::count(groups, general) == 0) groups.push_back(general);

  std::string text;
  for (const std::string& group : groups) {
    text += fmt::format("\n{}:\n", group);
    for (const Flag& flag : command.flags) {
      if (flag.group == group && !flag.is_skipped) text += flag_entry(flag);
    }
    if (group != general) continue;
    text += entry("--config FILE", "Take settings from a TOML file; flags override it");
    text += entry("-h, --help", "Show this help");
    text += entry("--version", "Show the version, commit and CUDA build");
  }
  if (!command.examples.empty()) text += "\nExamples:\n";
  for (const std::string& example : command.examples) text += fmt::format("  {}\n", example);
  return text;
}

}  // namespace

std::string command_help(const Command& command) {
  return fmt::format("{}\n\nUsage: {}\n{}", command.summary, usage(command, command.name), flags_and_examples(command));
}

std::string program_help(const std::vector<Command>& commands, const Command& usual) {
  std::string text = fmt::format(
      "mlptrain trains small neural networks to predict columns of a table, on a GPU or the CPU.\n\n"
      "Usage: {}\n       mlptrain COMMAND [flags]    (each has its own --help)\n\nCommands:\n",
      usage(usual, fmt::format("[{}]", usual.name)));
  for (const Command& command : commands) text += fmt::format("  {:10}{}\n", command.name, command.summary);
  return text + flags_and_examples(usual) +
         "\nExit codes: 0 done, 2 bad flags or input, 3 device trouble, 4 training diverged, 1 anything else,\n"
         "128+signal when interrupted.\n";
}

std::string version_text() { return fmt::format("mlptrain {}\n{}\n", kVersion, describe_cuda_build()); }

}  // namespace mlptrain::cli
