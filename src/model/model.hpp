#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/shape.hpp"
#include "data/schema.hpp"
#include "engines/backend.hpp"

namespace mlptrain {

inline constexpr int kModelFormatVersion = 2;  // The newest that can be read.
inline constexpr const char* kModelFileName = "model.safetensors";

// All that a prediction needs. An ensemble predicts the mean of its members.
struct Model {
  Shape shape;
  Schema schema;
  std::vector<std::vector<float>> members;  // Each in the order of Shape::layers.
};

void save_model(const Model& model, const std::filesystem::path& file);

// `path` is a model file or a run folder. Throws InputError.
Model load_model(const std::filesystem::path& path);

// The same for a model file's bytes; `file_name` is for messages.
std::string encode_model(const Model& model);
Model decode_model(const std::string& bytes, const std::string& file_name);

// A schema as the model file stores it. Reading throws InputError.
std::string schema_to_json(const Schema& schema);
Schema schema_from_json(std::string_view text);

// [rows, targets], in the targets' own units. `data` is encoded by the model's schema.
std::vector<double> predict(const Model& model, ResidentData& data, std::span<const RowIndex> rows);

}  // namespace mlptrain
