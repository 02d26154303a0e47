// Where the work runs. Every command that computes gets its device from choose_device.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace mlptrain {

enum class EngineKind { kAuto, kFused, kCublas, kCpu, kReference };
enum class Precision { kAuto, kMixed, kTf32, kFp32, kFp64 };

// As the flags spell them.
std::string_view name_of(EngineKind engine);
std::string_view name_of(Precision precision);
EngineKind parse_engine(std::string_view name);  // Throws InputError.
Precision parse_precision(std::string_view name);

struct ComputeOptions {
  std::string device = "auto";  // auto, cpu, cuda or cuda:N; for choose_devices also cuda:N,M and cuda:all.
  EngineKind engine = EngineKind::kAuto;
  Precision precision = Precision::kAuto;
  int threads = 0;  // 0: the default for this process.
};

struct Gpu {
  int index = 0;  // CUDA's numbering, after CUDA_VISIBLE_DEVICES.
  std::string name, bus_id;
  int architecture = 0;  // 86 for sm_86.
  int multiprocessors = 0;
  std::size_t shared_bytes = 0;  // The most that one block may have.
  std::size_t total_bytes = 0;
  std::optional<std::size_t> free_bytes;  // Unknown where NVML will not say.
};

struct Device {
  std::optional<Gpu> gpu;  // None: the CPU.
  int threads = 1;         // The cap on busy CPU threads.
  std::string notice;      // Why `auto` took the CPU; otherwise empty.

  [[nodiscard]] std::string id() const;        // "cpu", "cuda:0"
  [[nodiscard]] std::string describe() const;  // "cpu (2 threads)", "cuda:0 (NVIDIA H100, bus 0000:3B:00.0)"
};

// Makes no context on any card. Throws InputError for options that contradict each other, and DeviceError where a GPU
// is asked for, or is there, but cannot be used. A CPU engine with device `auto` means the CPU.
Device choose_device(const ComputeOptions& options);

// The same for commands that can share their work among cards.
std::vector<Device> choose_devices(const ComputeOptions& options);

struct GpuSurvey {
  std::vector<Gpu> gpus;  // The visible cards.
  std::string absence;    // Why there are none: no driver, all hidden, a CPU-only build.
};

// Makes no context. Throws DeviceError where there is a driver that cannot be used.
GpuSurvey survey_gpus();

// A context takes about this much of a card's memory before anything is allocated.
inline constexpr std::size_t kContextBytes = std::size_t{300} << 20;

// The error for a card that lacks `needed_bytes`: what is needed and free, and which other card has room for that and
// for the `held_bytes` that this process already has on it.
[[noreturn]] void throw_gpu_full(const Gpu& gpu, std::string_view purpose, std::size_t needed_bytes,
                                 std::size_t held_bytes);

// "CUDA 13.0, compute_75 compute_80 sm_86 sm_90", or "CPU-only build".
std::string describe_cuda_build();

}  // namespace mlptrain
