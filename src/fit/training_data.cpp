#include "fit/training_data.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "core/tasks.hpp"
#include "data/memory.hpp"
#include "engines/gpu.hpp"

namespace mlptrain {
namespace {

// Weights, their working copy, both moments, the best weights and a gradient; and on the host, a saved state.
constexpr double kBytesPerParameter = 6 * sizeof(float) + 4 * sizeof(double);
constexpr double kShareOfMemory = 0.25;

}  // namespace

TrainingDevice::TrainingDevice(Device device, ComputeOptions options, const TrainingSet& set)
    : device_(std::move(device)), options_(std::move(options)), set_(set), data_(make_resident(device_, set.data)) {}

const EngineChoice& TrainingDevice::choice(const Hidden& hidden) {
  if (!choices_.contains(hidden)) {
    choices_.emplace(
        hidden, choose_engine(options_, device_, network_shape(set_, hidden), set_.data, is_standardized(set_.schema)));
  }
  return choices_.at(hidden);
}

int TrainingDevice::concurrent(const Hidden& hidden) {
  const EngineKind engine = choice(hidden).engine;
  if (engine != EngineKind::kCpu && engine != EngineKind::kFused) return 1;  // On the others, members take turns.
  double bytes = usable_memory_bytes();
  if (const std::optional<Gpu>& gpu = device_.gpu) {
    const auto free_bytes = static_cast<double>(gpu->free_bytes.value_or(gpu->total_bytes));
    const auto data_bytes = static_cast<double>((set_.data.x.size() + set_.data.y.size()) * sizeof(float));
    bytes = std::min(bytes, free_bytes - kContextBytes - data_bytes);
  }
  const double member_bytes = kBytesPerParameter * static_cast<double>(network_shape(set_, hidden).parameter_count());
  const int wanted = device_.gpu ? device_.gpu->multiprocessors : device_.threads;
  return static_cast<int>(std::clamp<double>(kShareOfMemory * bytes / member_bytes, 1, wanted));
}

Trainer TrainingDevice::make_trainer(const Hidden& hidden, const std::vector<Member>& members) {
  const Shape shape = network_shape(set_, hidden);
  return {data_->make_engine(choice(hidden), shape, members), shape, members};
}

TrainingData::TrainingData(const std::vector<Device>& chosen, const ComputeOptions& options,
                           const std::function<TrainingSet(int threads)>& load, Stopwatch started)
    : clock(started) {
  const int threads = chosen.front().threads;
  const bool overlap = chosen.front().gpu && threads > 1;
  const std::future<void> contexts = start_task(overlap, [&] {
    for (const Device& device : chosen) make_context(*device.gpu);
  });
  const Stopwatch loading;
  set = load(overlap ? threads - 1 : threads);
  seconds.load = loading.seconds();
  if (overlap) contexts.wait();
  for (const Device& device : chosen) devices.emplace_back(device, options, set);
  seconds.total = clock.seconds();
  seconds.setup = seconds.total - seconds.load;
}

TrainingData::TrainingData(TrainingTable table, const SplitOptions& split, const ComputeOptions& options,
                           const HistoryOptions& history)
    : TrainingData({choose_device(options)}, options, [&](int threads) {
        table.columns.threads = threads;
        return make_training_set(std::move(table), {.split = split, .history = history});
      }) {}

Shape network_shape(const TrainingSet& set, Hidden hidden) {
  return {set.data.inputs, std::move(hidden), set.data.outputs};
}

bool is_standardized(const Schema& schema) {
  const auto is_scaled = [](const Column& column) {
    return std::ranges::any_of(column.scaling, [](const Scaling& each) { return each.offset != 0 || each.scale != 1; });
  };
  return std::ranges::any_of(schema.features, is_scaled) || std::ranges::any_of(schema.targets, is_scaled);
}

std::vector<std::vector<std::size_t>> group_by_shape(std::span<const Hidden> shapes,
                                                     const std::function<std::int64_t(const Hidden&)>& most_items) {
  struct Filling {
    std::size_t group = 0;
    std::int64_t room = 0, capacity = 0;
  };
  std::map<Hidden, Filling> fillings;
  std::vector<std::vector<std::size_t>> groups;
  for (std::size_t item = 0; item < shapes.size(); ++item) {
    Filling& filling = fillings[shapes[item]];
    if (filling.capacity == 0) filling.capacity = std::max<std::int64_t>(1, most_items(shapes[item]));
    if (filling.room == 0) {
      filling.group = groups.size();
      filling.room = filling.capacity;
      groups.emplace_back();
    }
    groups[filling.group].push_back(item);
    --filling.room;
  }
  return groups;
}

std::string hidden_text(const Hidden& hidden) { return fmt::format("{}", fmt::join(hidden, "x")); }

}  // namespace mlptrain
