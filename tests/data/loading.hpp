#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "data/reader_checks.hpp"

namespace mlptrain {

// Every row is a training row and nothing is scaled, so a test sees the values as they were read.
inline DataOptions plain_options() {
  DataOptions options;
  options.split.test_fraction = 0;
  options.split.standardize = false;
  return options;
}

inline TrainingSet load_text(std::string_view text, DataOptions options = plain_options(),
                             const Schema* fixed = nullptr) {
  const MemoryFile file(text);
  options.paths = {file.path()};
  return load_training_set(options, fixed);
}

inline std::string refusal(std::string_view text, const DataOptions& options = plain_options(),
                           const Schema* fixed = nullptr) {
  try {
    load_text(text, options, fixed);
  } catch (const InputError& error) {
    return error.what();
  }
  return "(accepted)";
}

// The inputs that `predict` gives a model of this schema.
inline std::vector<float> predict_inputs(std::string_view text, const Schema& schema) {
  const MemoryFile file(text);
  DataOptions options;
  options.paths = {file.path()};
  return read_for_model(options, schema_from_json(schema_to_json(schema))).x;
}

inline std::string joined(const std::vector<std::string>& lines) {
  std::string text;
  for (const std::string& line : lines) text.append(line).append("\n");
  return text;
}

}  // namespace mlptrain
