#pragma once

#include <filesystem>
#include <span>
#include <vector>

#include "core/shape.hpp"
#include "data/schema.hpp"
#include "engines/backend.hpp"

namespace mlptrain {

// All that a prediction needs. An ensemble predicts the mean of its members.
struct Model {
  Shape shape;
  Schema schema;
  std::vector<std::vector<float>> members;  // Each in the order of Shape::layers.
};

void save_model(const Model& model, const std::filesystem::path& file);

// `path` is a model file or a run folder. Throws InputError.
Model load_model(const std::filesystem::path& path);

// [rows, targets], in the targets' own units. `data` is encoded by the model's schema.
std::vector<double> predict(const Model& model, ResidentData& data, std::span<const RowIndex> rows);

}  // namespace mlptrain
