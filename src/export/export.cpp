#include "export/export.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <nlohmann/json.hpp>

#include "core/atomic_file.hpp"
#include "data/words.hpp"
#include "export/formats.hpp"
#include "export/raw_network.hpp"
#include "mlptrain/error.hpp"

namespace mlptrain {
namespace {

using nlohmann::json;

// What a program needs to build the inputs from a table's columns.
Metadata describe(const Schema& schema, const std::string& warning) {
  json features = json::array(), targets = json::array();
  for (const Column& column : schema.features) {
    if (column.kind == ColumnKind::kCategory) {
      features.push_back({{"name", column.name}, {"kind", "category"}, {"levels", column.levels}});
    } else {
      const char* kind = column.kind == ColumnKind::kBoolean ? "boolean" : "number";
      features.push_back({{"name", column.name}, {"kind", kind}, {"fill", column.fill}});
      if (!column.levels.empty()) features.back()["levels"] = column.levels;
    }
  }
  for (const Column& column : schema.targets) targets.push_back(column.name);
  Metadata metadata = {{"input_names", json(schema.input_names()).dump()},
                       {"target_names", targets.dump()},
                       {"features", features.dump()}};
  if (const auto derived = derived_inputs(schema); !derived.empty())
    metadata.emplace_back("derived_inputs", json(derived).dump());
  if (!warning.empty()) metadata.emplace_back("warning", json(warning).dump());
  return metadata;
}

}  // namespace

std::vector<std::string> derived_inputs(const Schema& schema) {
  const std::vector<std::string> names = schema.input_names();
  std::vector<std::string> lines;
  auto name = names.begin();
  for (const Column& column : schema.features) {
    name += static_cast<std::ptrdiff_t>(column.first_history_input());
    for (const int span : column.spans) {
      lines.push_back(
          fmt::format("{}: a += 2 / ({} + 1) * ({} - a) at each row. a starts at the session's first value, is held "
                      "over a gap, and is {} until there is a value.",
                      *name++, span, column.name, column.fill));
    }
    for (const int lag : column.lags) {
      lines.push_back(
          fmt::format("{}: {} as it was {} earlier, or in the session's first row; {} where that is missing.", *name++,
                      column.name, counted(lag, "row"), column.fill));
    }
  }
  for (const std::string& part : schema.calendar.input_names()) {
    const std::string turns = part.starts_with("day_") ? "d" : part.starts_with("half_day_") ? "2 * d" : "d / 365.2425";
    const std::string formula =
        part.find('_') == part.npos
            ? "1 on that day of the week, else 0"
            : fmt::format("{}(2 * pi * {}), where d is the days since 1970-01-01 00:00 by the clock as written",
                          part.substr(part.size() - 3), turns);
    lines.push_back(fmt::format("{}: {}.", *name++, formula));
  }
  return lines;
}

std::string export_model(const Model& model, const std::filesystem::path& file) {
  std::string extension = file.extension();
  std::ranges::transform(extension, extension.begin(), [](unsigned char c) { return std::tolower(c); });
  const bool onnx = extension == ".onnx";
  if (!onnx && extension != ".pt" && extension != ".pth") {
    throw InputError(fmt::format("{}: the name must end in .pt (PyTorch) or .onnx", file.string()));
  }
  if (!onnx && model.members.size() > 1) {
    throw InputError(fmt::format(
        "a .pt file holds one network, and this model is an ensemble of {}; export it as .onnx", model.members.size()));
  }
  if (std::error_code ignored; !std::filesystem::is_directory(std::filesystem::absolute(file).parent_path(), ignored)) {
    throw InputError(fmt::format("cannot write {}: there is no such folder", file.string()));
  }
  std::string warning = float32_warning(model);
  const Metadata metadata = describe(model.schema, warning);
  write_file(file, onnx ? encode_onnx(model, metadata) : encode_state_dict(model, metadata));
  return warning;
}

}  // namespace mlptrain
