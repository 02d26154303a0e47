// Writing a model for other programs. Every format gives the targets in their own units.
#pragma once

#include <optional>

#include "model/model.hpp"

namespace mlptrain {

struct ExportOptions {
  bool named_inputs = false;            // For ONNX: an input for each column, in place of one matrix.
  std::optional<double> interval = {};  // For C: its level. By default the usual one, if the model has it.
};

struct Exported {
  std::string description;  // Lines on how to use the file.
  std::string warning;      // Empty unless float32 makes the file disagree with `predict`.
};

// Why a PyTorch state_dict cannot hold the model, or nothing.
std::string state_dict_obstacle(const Model& model);

// Writes a PyTorch state_dict (.pt, .pth), an ONNX graph (.onnx) or a C header (.h), as the file's extension says.
// Throws InputError for another extension, and for what the format cannot hold.
[[nodiscard]] Exported export_model(const Model& model, const std::filesystem::path& file,
                                    const ExportOptions& options = {});

}  // namespace mlptrain
