#include "train/loading.hpp"

#include "core/tasks.hpp"
#include "engines/gpu.hpp"

namespace mlptrain {

TrainingSet load_while_starting(std::span<const Device> devices, const std::function<TrainingSet(int threads)>& load) {
  const int threads = devices.front().threads;
  const bool overlap = devices.front().gpu && threads > 1;
  const std::future<void> contexts = start_task(overlap, [&] {
    for (const Device& device : devices) make_context(*device.gpu);
  });
  return load(overlap ? threads - 1 : threads);
}

}  // namespace mlptrain
