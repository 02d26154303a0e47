// Models for other programs. Both formats take raw float32 inputs, in the order of Schema::input_names, and give raw
// targets.
#pragma once

#include <filesystem>
#include <string>

#include "model/model.hpp"

namespace mlptrain {

// Neither format holds any state, so the caller must make the inputs of history and the calendar. A line defines each.
std::vector<std::string> derived_inputs(const Schema& schema);

// Writes a PyTorch state_dict (.pt, .pth) or an ONNX graph (.onnx), as the file's extension says. Returns a warning
// where float32 makes the result disagree with `predict`, and otherwise nothing. Throws InputError for another
// extension, and for an ensemble as a state_dict.
[[nodiscard]] std::string export_model(const Model& model, const std::filesystem::path& file);

}  // namespace mlptrain
