// What the commands that run a trained model over a file share.
#pragma once

#include <functional>
#include <span>
#include <string>

#include "csv/batch_reader.hpp"
#include "csv/read_options.hpp"
#include "engines/device.hpp"
#include "model/model.hpp"
#include "options/flag.hpp"

namespace mlptrain::cli {

struct ModelUseOptions {
  std::string model, data;
  ReadOptions read;
  ComputeOptions compute;
};

// --model and --data, then `own`, then the flags for reading and for the device.
Flags model_use_flags(ModelUseOptions& options, Flags own);

// Streams the file through the model. `take` gets each batch and its predictions, [rows, targets].
void predict_batches(const Model& model, const Device& device, BatchReader& reader,
                     const std::function<void(const Batch&, std::span<const double>)>& take);

}  // namespace mlptrain::cli
