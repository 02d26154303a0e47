#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "core/dataset.hpp"
#include "core/member.hpp"
#include "core/shape.hpp"
#include "engines/device.hpp"
#include "engines/engine.hpp"

namespace mlptrain {

// The choices in the fused engine that only a timing on the card can settle. The benchmark varies them.
struct FusedTuning {
  int rows_per_block = 32;     // A multiple of 32; blocks take more when the card has too few of them.
  int packets_per_block = 16;  // The smallest slice of the parameters that a block is the optimizer of.
  bool persistent = true;      // One cooperative launch for a chunk, or else a graph with two nodes a step.
  bool wgmma = true;           // Where the card has it. Only the default model's size can go without.
  bool poll_one_first = true;  // The optimizer waits for one gradient packet before it loads the rest.
  bool two_layer_form = true;  // Whether that form trains the shapes that it can. The fields above apply to it alone.
  int deep_slabs = 0;          // The slabs that a block of the deep form takes at a time: 1, 2 or 4, or 0 to choose.

  // A block gives up waiting for another after this many polls, some ten seconds or more, and as many again for every
  // million rows that a worker has in one round.
  std::uint32_t max_polls = 1U << 25;
};

struct EngineChoice {
  EngineKind engine = EngineKind::kCpu;    // Never kAuto.
  Precision precision = Precision::kFp32;  // Never kAuto.
  std::string notice = {};                 // Why the fused engine, or one of its kernels, was passed over; or empty.
  FusedTuning tuning = {};
  std::string advice = {};  // What another precision would gain, where `auto` stayed with fp32; otherwise empty.
  int networks_beside = 0;  // How many networks of other engines train on the card at the same time.
};

// Throws InputError, naming an engine that would do, where the one asked for cannot train this model. The fused engine
// is chosen only once its kernels have passed a check on the card; if it was asked for and fails, throws DeviceError.
EngineChoice choose_engine(const ComputeOptions& options, const Device& device, const Shape& shape, const Dataset& data,
                           bool standardized);

// A dataset in the memory of the device that computes on it. It must outlive its engines. One thread at a time may use
// it and them; that need not be the thread that made it.
class ResidentData {
 public:
  virtual ~ResidentData() = default;

  // Allocates all that training will need. Throws DeviceError or Error where GPU or host memory will not hold it.
  virtual std::unique_ptr<Engine> make_engine(const EngineChoice& choice, const Shape& shape,
                                              const std::vector<Member>& members) = 0;

  // The network's outputs for these rows, [rows, outputs], in fp32 and without dropout.
  virtual std::vector<float> predict(const Shape& shape, std::span<const float> weights,
                                     std::span<const RowIndex> rows) = 0;
};

// On a GPU, uploads the data once. On the CPU, borrows it: `data` must outlive the result.
std::unique_ptr<ResidentData> make_resident(const Device& device, const Dataset& data);

}  // namespace mlptrain
