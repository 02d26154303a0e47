// The pretended machine: tests set it up, and read what the program did to it.
#pragma once

#include <cstddef>
#include <vector>

namespace harness {

inline constexpr std::size_t kMiB = std::size_t{1} << 20;

enum class ComputeMode { kDefault, kProhibited, kExclusive };

struct Card {
  int architecture = 90;
  int multiprocessors = 5;  // Few, so that blocks take several slabs; odd, so that nothing divides evenly.
  std::size_t shared_bytes = 227 * 1024;
  std::size_t free_bytes = 8192 * kMiB;
  ComputeMode mode = ComputeMode::kDefault;
  bool runs_another_process = false;
  bool has_context = false;
  float product_factor = 1;  // Multiplies every tensor-core product of our own kernels, as a faulty compiler might.
};

struct Counts {
  std::size_t allocations = 0, launches = 0, graph_launches = 0, waits = 0;
  std::size_t bytes_to_card = 0, bytes_from_card = 0;
  std::vector<const void*> graph_streams = {};  // The stream of each graph launch, in order.
};

struct Machine {
  std::vector<Card> cards = {Card{}};
  int driver_version = 13010;  // 0: no driver.
  bool driver_is_stub = false;
  const char* built_code = "compute_75 sm_86 sm_90a";
  const char* nvcc_version = "13.1.80";
  bool has_nvml = true;
  bool refuses_cooperative_launch = false;
  bool holds_back_a_block = false;  // It accepts a cooperative launch, but runs one block only after the others.
  std::size_t failing_launch = 0;   // This launch, counting from 1, leaves a sticky error.
  bool fails_by_watchdog = false;   // That error is a display's watchdog's.

  int current_card = 0;
  bool failed = false;
  Counts counts = {};
};

inline Machine machine;

}  // namespace harness
