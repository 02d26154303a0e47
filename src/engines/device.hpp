// The choice of device. Every command that computes gets its device from choose_device.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cuda/cards.hpp"

namespace mlptrain {

enum class EngineKind { kAuto, kFused, kCublas, kCpu, kReference };
enum class Precision { kAuto, kMixed, kTf32, kFp32, kFp64 };

inline constexpr std::array<std::string_view, 5> kEngineNames = {"auto", "fused", "cublas", "cpu", "reference"};
inline constexpr std::array<std::string_view, 5> kPrecisionNames = {"auto", "mixed", "tf32", "fp32", "fp64"};

std::string_view name_of(EngineKind engine);
std::string_view name_of(Precision precision);
EngineKind parse_engine(std::string_view name);  // Throws InputError.
Precision parse_precision(std::string_view name);

struct ComputeOptions {
  std::string device = "auto";  // auto, cpu, cuda or cuda:N; for choose_devices also cuda:N,M and cuda:all.
  EngineKind engine = EngineKind::kAuto;
  Precision precision = Precision::kAuto;
  int threads = 0;  // 0 means the default for this process.
};

struct Device {
  std::optional<Gpu> gpu;  // Empty for the CPU.
  int threads = 1;         // The cap on busy CPU threads.
  std::string notice;      // Why `auto` took the CPU; otherwise empty.

  [[nodiscard]] std::string id() const;        // "cpu", "cuda:0"
  [[nodiscard]] std::string describe() const;  // "cpu (2 threads)", "cuda:0 (NVIDIA H100, bus 0000:3B:00.0)"
};

// Chooses without making a context on any card. Throws InputError for options that contradict each other, and
// DeviceError if a GPU is asked for, or is present, but cannot be used. With a CPU engine, device `auto` means the CPU.
Device choose_device(const ComputeOptions& options);

// As choose_device, for commands that can share their work among several cards.
std::vector<Device> choose_devices(const ComputeOptions& options);

}  // namespace mlptrain
