#include "export/export.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <nlohmann/json.hpp>

#include "core/atomic_file.hpp"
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
  if (!warning.empty()) metadata.emplace_back("warning", json(warning).dump());
  return metadata;
}

}  // namespace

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
