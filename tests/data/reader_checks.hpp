// What must hold for any bytes at all. The property tests and the fuzzers share it. A broken promise throws
// std::logic_error; a reader may refuse its input only with an InputError.
#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <stdexcept>
#include <string>
#include <string_view>

#include "csv/files.hpp"
#include "features/encoder.hpp"
#include "features/load.hpp"
#include "features/model_reader.hpp"
#include "mlptrain/error.hpp"
#include "model/model.hpp"

namespace mlptrain {

inline void require(bool condition, const char* promise) {
  if (!condition) throw std::logic_error(promise);
}

// Bytes that have a path but are on no disk.
class MemoryFile {
 public:
  explicit MemoryFile(std::string_view bytes) : descriptor_(memfd_create("table", MFD_CLOEXEC)) {
    require(write(descriptor_, bytes.data(), bytes.size()) == std::ssize(bytes), "the file can be written");
  }
  MemoryFile(const MemoryFile&) = delete;
  MemoryFile& operator=(const MemoryFile&) = delete;
  ~MemoryFile() { close(descriptor_); }

  [[nodiscard]] std::string path() const { return "/proc/self/fd/" + std::to_string(descriptor_); }

 private:
  int descriptor_;
};

inline bool all_finite(const std::vector<float>& values) {
  return std::ranges::all_of(values, [](float value) { return std::isfinite(value); });
}

// Files, and how to load them.
struct DataOptions : LoadOptions {
  std::vector<std::string> paths, test_paths;
  ReadOptions read;
};

inline TrainingSet load_training_set(DataOptions options, const Schema* fixed = nullptr, int threads = 1) {
  options.threads = threads;
  TrainingSources sources = {file_sources(options.paths, options.read, threads)};
  if (!options.test_paths.empty()) sources.test = file_sources(options.test_paths, options.read, threads);
  return load_training_set(sources, options, fixed);
}

// The rows of the files, as a Predictor encodes them for a model of this schema.
inline Dataset read_for_model(const DataOptions& options, const Schema& schema) {
  ModelReader reader(file_sources(options.paths, options.read, 1), schema,
                     {.na = options.na, .strict = options.strict});
  KeyReader keys(reader.keys(), time_use_of(schema));
  Encoder encoder(schema, options.strict, 1, /*in_parts=*/true);
  Dataset data;
  std::vector<double> no_targets;
  while (std::optional<Table> table = reader.next()) {
    keys.read(*table);
    encoder.encode(*table, encoder.prepare(*table), data, no_targets);
  }
  return data;
}

inline void check_dataset(const Dataset& data, const Schema& schema) {
  require(data.rows > 0 && data.inputs == schema.inputs() && data.inputs > 0, "there are rows and inputs");
  require(std::ssize(data.x) == data.rows * data.inputs, "x is [rows, inputs]");
  require(all_finite(data.x) && all_finite(data.y), "every value is finite");
}

// True if the bytes were accepted for training.
inline bool check_table_bytes(std::string_view bytes, DataOptions options = {}) {
  const MemoryFile file(bytes);
  options.paths = {file.path()};
  TrainingSet set;
  try {
    set = load_training_set(options);
  } catch (const InputError&) {
    return false;
  }
  check_dataset(set.data, set.schema);
  require(std::ssize(set.data.y) == set.data.rows * set.data.outputs && set.actual.size() == set.data.y.size(),
          "y and the actual values are [rows, targets]");
  require(!set.train->empty() && std::ssize(*set.train) + std::ssize(*set.val) + std::ssize(*set.test) == set.data.rows,
          "the split covers the rows");
  require(schema_from_json(schema_to_json(set.schema)).inputs() == set.data.inputs, "the schema can be stored");
  try {
    if (const Dataset data = read_for_model(options, set.schema); data.rows > 0) check_dataset(data, set.schema);
  } catch (const InputError&) {  // NOLINT(bugprone-empty-catch): rows that training dropped may be at fault.
  }
  return true;
}

// True if the bytes were accepted as a model.
inline bool check_model_bytes(std::string_view bytes) {
  Model model;
  try {
    model = decode_model(std::string(bytes), "model");
  } catch (const InputError&) {
    return false;
  }
  require(!model.members.empty(), "there is a member");
  for (const auto& [shape, weights, share] : model.members) {
    require(model.schema.inputs() == shape.inputs && model.outputs() == shape.outputs, "the columns fit the shape");
    require(weights.size() == shape.parameter_count() && all_finite(weights), "the weights fit the shape");
    for (const Ramp& ramp : shape.ramps) require(ramp.input >= 0 && ramp.input < shape.inputs, "a ramp has an input");
  }
  const Model again = decode_model(encode_model(model), "model");
  require(again.schema == model.schema && again.members == model.members && again.calibration == model.calibration,
          "it can be stored again");
  return true;
}

}  // namespace mlptrain
