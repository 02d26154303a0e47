// The table of settings (mlptrain/settings.hpp) as data that a front end can read, and set from text.
#pragma once

#include <algorithm>
#include <array>
#include <string>
#include <string_view>
#include <vector>

#include "api/values.hpp"
#include "mlptrain/settings.hpp"

namespace mlptrain {

// The headings under which --help and the manual list the settings, in their order.
enum SettingGroup { kColumns, kSplit, kLog, kCells, kSearch, kModel, kTraining, kDevice };
inline constexpr std::array kSettingGroupNames = {"Data",   "Held-out rows", "Sessions and time", "Reading the data",
                                                  "Search", "Model",         "Training",          "Device"};

inline constexpr bool kLastUseWins = true;

// The end of a row of the table.
struct Description {
  SettingGroup group;
  std::string_view placeholder;  // It stands for the value in --help, as in "N".
  std::string_view help;         // For a switch that is on by default, this says what turning it off does.
  std::string_view usual = {};   // Words for the default, where its value would not explain it.
  std::string_view flag = {}, parameter = {};  // The command's and Python's names for it, where they are not its own.
  bool last_use_wins = false;                  // Otherwise, the uses of a flag that takes a list of text add up.
};

// Null for a name that is not in the table.
inline const Description* description_of(std::string_view name) {
#define MLPTRAIN_ROW(type, field, usual, values, ...) {#field, {__VA_ARGS__}},
  static const std::vector<std::pair<std::string_view, Description>> kRows = {
      MLPTRAIN_SETTINGS(MLPTRAIN_ROW, MLPTRAIN_ROW, MLPTRAIN_ROW, MLPTRAIN_ROW)
          MLPTRAIN_LOG_SETTINGS(MLPTRAIN_ROW, MLPTRAIN_ROW) MLPTRAIN_INFERENCE_SETTINGS(MLPTRAIN_ROW)};
#undef MLPTRAIN_ROW
  const auto found = std::ranges::find_if(kRows, [&](const auto& row) { return row.first == name; });
  return found == kRows.end() ? nullptr : &found->second;
}

// One setting of an options object, which must outlive it.
struct Setting : Binding {
  std::string name;  // A switch that is on by default is set by its opposite, whose name begins with "no_".
  Description description;
};

// Each gives all the settings that such options have, in the table's order.
std::vector<Setting> settings_of(FitOptions& options);
std::vector<Setting> settings_of(TuneOptions& options);
std::vector<Setting> settings_of(InferenceOptions& options);

// These give the options with the defaults that follow other settings filled in. They throw InputError for a value that
// the table does not accept, and for settings that contradict each other. `has_val_table` says that the validation
// rows come as a table of their own.
FitOptions resolved(FitOptions options, bool has_val_table = false);
TuneOptions resolved(TuneOptions options, bool has_val_table = false);
InferenceOptions resolved(InferenceOptions options);

// The settings that tune has in common with fit, with the defaults for the rest.
FitOptions common_settings(const TuneOptions& options);

}  // namespace mlptrain
