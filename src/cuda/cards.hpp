// The machine's GPUs. This header needs no CUDA toolkit.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace mlptrain {

struct Gpu {
  int index = 0;  // CUDA's numbering, after CUDA_VISIBLE_DEVICES.
  std::string name, bus_id;
  int architecture = 0;  // 86 for sm_86.
  int multiprocessors = 0;
  std::size_t shared_bytes = 0;  // The most that one block may have.
  std::size_t total_bytes = 0;
  std::optional<std::size_t> free_bytes;  // Unknown where NVML will not say.
  bool is_exclusive = false;              // Its compute mode allows one process at a time.
  bool is_taken = false;      // The card is exclusive and runs a process. If that is an MPS server, it can be used.
  std::string obstacle = {};  // Why this build cannot use the card at all, or empty.

  [[nodiscard]] std::string describe() const;  // "cuda:0 (NVIDIA H100, bus 0000:3B:00.0)"
};

struct GpuSurvey {
  std::vector<Gpu> gpus;  // The visible cards.
  std::string absence;    // Why there are none: no driver, all hidden, a CPU-only build.
};

// Makes no context. Throws DeviceError where there is a driver that cannot be used.
GpuSurvey survey_gpus();

// Prefers a card with no obstacle, then one that is not taken, then the most free memory, then the lowest index.
const Gpu& best_gpu(const std::vector<Gpu>& gpus);

// A context takes about this much of a card's memory before anything is allocated.
inline constexpr std::size_t kContextBytes = std::size_t{300} << 20;

// The error for a card that lacks `needed_bytes`. It says how much is needed and how much is free, and names another
// card that has room both for that and for the `held_bytes` that this process already has on this one.
[[noreturn]] void throw_gpu_full(const Gpu& gpu, std::string_view purpose, std::size_t needed_bytes,
                                 std::size_t held_bytes);

// "CUDA 13.0, compute_80 sm_86 sm_90a", or "CPU-only build".
std::string describe_cuda_build();

}  // namespace mlptrain
