// The library's settings as the estimators' parameters.
#pragma once

#include <fmt/core.h>
#include <nanobind/nanobind.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <tuple>

#include "api/settings.hpp"
#include "mlptrain/error.hpp"
#include "table/number.hpp"

namespace mlptrain::python {

inline std::string parameter_name(std::string_view setting) {
  const Description* description = description_of(setting);
  if (description != nullptr && !description->parameter.empty()) return std::string(description->parameter);
  return std::string(setting == "group_by_file" ? "groups"
                     : setting == "target"      ? "y"
                     : setting == "status"      ? "return_status=True"
                     : setting == "state"       ? "stream()"
                     : setting == "tune"        ? "TunedRegressor"
                                                : setting);
}

// Python's setting_speller.
inline std::string spell_as_parameter(std::string_view setting, std::string_view value) {
  std::string name = parameter_name(setting);
  if (value.empty()) return name;
  if (value == "false") return "no_" + name + "=True";
  if (value.find(',') != value.npos) return fmt::format("{}=({})", name, value);
  return is_number(value) ? fmt::format("{}={}", name, value) : fmt::format("{}='{}'", name, value);
}

// `parameters` has the items of each parameter that is set, as text.
template <class Options>
Options options_from(const nanobind::dict& parameters) {
  Options options;
  for (const Setting& setting : settings_of(options)) {
    const std::string name = parameter_name(setting.name);
    try {
      if (parameters.contains(name.c_str()))
        setting.set(nanobind::cast<std::vector<std::string>>(parameters[name.c_str()]));
    } catch (const InputError& error) {
      throw InputError(fmt::format("{}: {}", name, error.what()));
    }
  }
  return options;
}

// For each parameter: its name, whether its values are text, whether it is a list, the items of its default, what it
// does, and any words for its default.
template <class Options>
auto describe_parameters() {
  Options defaults;
  std::vector<std::tuple<std::string, bool, bool, std::vector<std::string>, std::string, std::string>> rows;
  for (const Setting& setting : settings_of(defaults)) {
    if (setting.name == "target") continue;  // The argument y names the targets.
    rows.emplace_back(parameter_name(setting.name), setting.kind == ValueKind::kText, setting.list, setting.get(),
                      setting.description.help, setting.description.usual);
  }
  return rows;
}

}  // namespace mlptrain::python
