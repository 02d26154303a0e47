#include "search/workbench.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "data/memory.hpp"
#include "train/outcome.hpp"

namespace mlptrain {
namespace {

// Weights, their working copy, both moments, the best weights and a gradient; and on the host, a saved state.
constexpr double kBytesPerParameter = 6 * sizeof(float) + 4 * sizeof(double);
constexpr double kShareOfMemory = 0.25;

}  // namespace

Workbench::Workbench(Device device, ComputeOptions options, const TrainingSet& set)
    : device_(std::move(device)), options_(std::move(options)), set_(set), data_(make_resident(device_, set.data)) {}

const EngineChoice& Workbench::choice(const Hidden& hidden) {
  if (!choices_.contains(hidden)) {
    choices_.emplace(
        hidden, choose_engine(options_, device_, network_shape(set_, hidden), set_.data, is_standardized(set_.schema)));
  }
  return choices_.at(hidden);
}

int Workbench::lanes(const Hidden& hidden) {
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

Trainer Workbench::make_trainer(const Hidden& hidden, const std::vector<Member>& members) {
  return {*data_, choice(hidden), network_shape(set_, hidden), members};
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

double share_done(std::span<const Track> members) {
  double sum = 0;
  for (const Track& member : members) {
    sum += member.running() ? static_cast<double>(member.cursor.step) / static_cast<double>(member.total_steps()) : 1;
  }
  return sum / static_cast<double>(members.size());
}

std::string hidden_text(const Hidden& hidden) { return fmt::format("{}", fmt::join(hidden, "x")); }

}  // namespace mlptrain
