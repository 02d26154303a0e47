// A command's options as plain data. One list drives the command line, --help, --config, and what a run records.
#pragma once

#include <initializer_list>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "api/settings.hpp"

namespace mlptrain {

struct Flag : Binding {
  std::string name;         // Without the dashes.
  std::string placeholder;  // It stands for the value in --help: "N", "FILE". A switch has none.
  std::string help;

  bool repeatable = false;     // A second use adds to the list; otherwise the last use wins.
  bool several_words = false;  // The flag takes all the words up to the next flag. One is recorded as a plain value.
  bool is_required = false;
  bool is_positional = false;
  bool recorded = true;     // The flag goes into a run's config.toml, summary and command.
  bool is_skipped = false;  // The command has no such flag, but passes over it in the config.toml of a run.
  bool given = false;       // The command line or a config file has set it.
  std::string group = "Options";
  std::string rival = {};         // A flag that does the same job another way, and wins if both are set.
  std::string default_text = {};  // --help shows this in place of the value.

  // These are chained onto a new flag.
  Flag required() && { return with(is_required, true); }
  Flag positional() && { return with(is_positional, true).required(); }
  Flag unrecorded() && { return with(recorded, false); }
  Flag default_is(std::string text) && { return with(default_text, std::move(text)); }

  [[nodiscard]] bool is_recorded_as_list() const { return list && (!several_words || get().size() > 1); }
  [[nodiscard]] std::string spelling() const;          // "--epochs", or a positional's placeholder.
  void assign(const std::vector<std::string>& items);  // Sets the flag and marks it as given. Errors name the flag.
  void skip();                                         // Makes it a flag that is_skipped.

 private:
  template <class Field>
  Flag with(Field& field, Field value) {
    field = std::move(value);
    return std::move(*this);
  }
};

// Flags refer to the variables that they set, which must outlive them.
using Flags = std::vector<Flag>;

// Puts `more` under a heading of --help, after the flags that stand there already.
void add_flags(Flags& flags, const std::string& group, Flags more);

// A flag for each of the settings, or for those with these flags' names, under their own headings.
Flags setting_flags(const std::vector<Setting>& settings, std::initializer_list<std::string_view> only = {});

// The flag must be there.
Flag& find_flag(Flags& flags, std::string_view name);
const Flag& find_flag(const Flags& flags, std::string_view name);

// On the command line, a list's items have commas between them, and "\," is a plain comma.
std::vector<std::string> split_items(std::string_view value);
std::string join_items(std::span<const std::string> items);

ValueType<std::string> path_value();  // A run records it as an absolute path.

// These make the flags that are no settings of the library. The variable's value at this point is the default.
template <class Target, class T>
Flag flag(std::string name, std::string placeholder, std::string help, Target& target, const ValueType<T>& type) {
  const Binding binding = bind_value(target, type);
  return {binding, std::move(name), std::move(placeholder), std::move(help), /*repeatable=*/binding.list};
}

Flag switch_flag(std::string name, std::string help, bool& target);
Flag paths_flag(std::string name, std::string help, std::vector<std::string>& target);  // For files and folders.

}  // namespace mlptrain
