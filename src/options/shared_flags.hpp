// The flags that several commands take.
#pragma once

#include "csv/model_reader.hpp"
#include "engines/device.hpp"
#include "options/flag.hpp"

namespace mlptrain {

// --delimiter, --decimal, --header-row, --names, --na, --encoding and --strict.
void add_read_flags(Flags& flags, ReadOptions& options);

Flag data_flag(std::vector<std::string>& paths);

// --group, --group-by-file, --time and --date-order.
void add_key_flags(Flags& flags, KeyOptions& options);

// --device and --threads, for a command that only predicts.
void add_device_flags(Flags& flags, ComputeOptions& options);

// Those, and --engine and --precision, for a command that trains.
void add_compute_flags(Flags& flags, ComputeOptions& options);

// For a command that runs a trained model over a file.
struct ModelUseOptions {
  std::string model;
  Source data = {{}, {{}, {}, {}, {}, /*encoding=*/""}};
  ComputeOptions compute;
};

// --model and --data, then `own`, then the flags for reading and for the device.
Flags model_use_flags(ModelUseOptions& options, Flags own);

}  // namespace mlptrain
