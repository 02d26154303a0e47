#include "cuda/cards.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <tuple>

#include "core/host_device.hpp"
#include "core/setting.hpp"
#include "mlptrain/error.hpp"

namespace mlptrain {

std::string Gpu::describe() const { return fmt::format("cuda:{} ({}, bus {})", index, name, bus_id); }

const Gpu& best_gpu(const std::vector<Gpu>& gpus) {
  return *std::ranges::max_element(gpus, {}, [](const Gpu& gpu) {
    return std::tuple(gpu.obstacle.empty(), !gpu.is_taken, gpu.free_bytes.value_or(0));
  });
}

void throw_gpu_full(const Gpu& gpu, std::string_view purpose, std::size_t needed_bytes, std::size_t held_bytes) {
  constexpr std::size_t kMiB = std::size_t{1} << 20;
  std::vector<Gpu> others = survey_gpus().gpus;
  const std::optional<std::size_t> free_bytes = others.at(gpu.index).free_bytes;
  std::erase_if(others, [&](const Gpu& other) {
    return other.index == gpu.index || !other.obstacle.empty() || other.is_taken ||
           other.free_bytes.value_or(0) < needed_bytes + held_bytes;
  });
  std::string remedy = "No other visible card has room: free some GPU memory, or use " + setting("device", "cpu");
  if (!others.empty()) {
    const Gpu& other = best_gpu(others);
    remedy = fmt::format("cuda:{} has {} MiB free: use {}", other.index, *other.free_bytes / kMiB,
                         setting("device", fmt::format("cuda:{}", other.index)));
  }
  throw DeviceError(fmt::format("not enough GPU memory on {}: {} needs {} MiB, and {} free. {}", gpu.describe(),
                                purpose, ceil_div(needed_bytes, kMiB),
                                free_bytes ? fmt::format("{} MiB are", *free_bytes / kMiB) : "less is", remedy));
}

}  // namespace mlptrain
