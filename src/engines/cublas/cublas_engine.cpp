#include "engines/cublas/cublas_engine.hpp"

#include <algorithm>
#include <set>

#include "engines/cublas/network.hpp"
#include "engines/gpu/gpu_engine.hpp"

namespace mlptrain {
namespace {

constexpr int kRunSteps = 8;  // Launching a graph costs the host the same however many steps it holds.

// Members take turns. The host replays each member's steps from three graphs, so it has to track the member's place in
// the epoch. A member that stops on the card ignores whatever was queued for it after that.
template <class T>
class CublasEngine final : public GpuEngine {
 public:
  CublasEngine(const GpuData& data, const Shape& shape, const std::vector<Member>& members, Precision precision)
      : GpuEngine(data, shape, members), network_(shape, plans(), memory_), replays_(members.size()) {
    start(memory_, network_.slots());
    network_.connect(data.view(), table(), stream(), precision == Precision::kTf32);
    std::set<std::array<int, 3>> warm_sizes;
    for (int member = 0; member < table().count; ++member) {
      const Recipe& recipe = plans()[member].recipe;
      if (warm_sizes.insert({recipe.batch_rows, recipe.epoch_rows, recipe.val_rows}).second) warm_up(member);
      record_graphs(member);
    }
  }

  ~CublasEngine() override { drain(); }

 private:
  struct Replay {
    Graph step;       // One full batch that is not the epoch's last.
    Graph run;        // kRunSteps of those.
    Graph last_step;  // The epoch's last batch, which may be short, and its validation.
    std::int64_t next_step = 0;
  };

  void enqueue_full_steps(int member, int count) const {
    for (int i = 0; i < count; ++i) network_.enqueue_step(member, plans()[member], plans()[member].recipe.batch_rows);
  }

  void enqueue_last_step(int member) const {
    const MemberPlan& plan = plans()[member];
    network_.enqueue_step(member, plan, batch_size(plan.recipe, {.batch = plan.recipe.steps_per_epoch - 1}));
    if (plan.recipe.val_rows > 0) network_.enqueue_validation(member, plan);
  }

  // cuBLAS loads a kernel at its first use, which older drivers do not allow while a graph is recorded. So each size of
  // product is run once before, with the member stopped so that nothing changes.
  void warm_up(int member) const {
    const auto put_cursor = [&](const Cursor& cursor) {
      to_device(&table().chunk_states[member].cursor, std::span(&cursor, 1), stream());
    };
    put_cursor({.status = Status::kFinished});
    const Recipe& recipe = plans()[member].recipe;
    if (recipe.epoch_rows % recipe.batch_rows != 0) enqueue_full_steps(member, 1);
    enqueue_last_step(member);
    put_cursor(resumed(recipe, {}));
  }

  void record_graphs(int member) {
    const auto full_steps = [&](int count) {
      if (count >= plans()[member].recipe.steps_per_epoch) return Graph();
      return capture(stream(), [&] { enqueue_full_steps(member, count); });
    };
    replays_[member] = {full_steps(1), full_steps(kRunSteps), capture(stream(), [&] { enqueue_last_step(member); })};
  }

  void enqueue(int steps) override {
    for (int member = 0; member < table().count; ++member) {
      const Recipe& recipe = plans()[member].recipe;
      Replay& replay = replays_[member];
      const std::int64_t end = replay.next_step + steps;
      while (is_running(member) && replay.next_step < end &&
             replay.next_step / recipe.steps_per_epoch < recipe.epochs) {
        const std::int64_t before_last = recipe.steps_per_epoch - 1 - replay.next_step % recipe.steps_per_epoch;
        const bool run = std::min(before_last, end - replay.next_step) >= kRunSteps;
        const Graph& graph = run ? replay.run : before_last > 0 ? replay.step : replay.last_step;
        check_cuda(cudaGraphLaunch(graph.get(), stream()), "training");
        replay.next_step += run ? kRunSteps : 1;
      }
    }
  }

  [[nodiscard]] std::size_t weight_slot(int layer, int unit, int input) const override {
    return network_.weight_slot(layer, unit, input);
  }
  [[nodiscard]] std::size_t bias_slot(int layer, int unit) const override { return network_.bias_slot(layer, unit); }

  void state_was_set(int member, const Cursor& cursor) override {
    network_.weights_were_set(member, table().parameters_of(member).weights, stream());
    replays_[member].next_step = cursor.epoch * plans()[member].recipe.steps_per_epoch + cursor.batch;
  }

  [[nodiscard]] bool members_overlap() const override { return false; }

  MemoryPlan memory_;
  CublasNetwork<T> network_;
  std::vector<Replay> replays_;
};

}  // namespace

std::unique_ptr<Engine> make_cublas_engine(const GpuData& data, const Shape& shape, const std::vector<Member>& members,
                                           Precision precision) {
  if (precision == Precision::kMixed) return std::make_unique<CublasEngine<__half>>(data, shape, members, precision);
  return std::make_unique<CublasEngine<float>>(data, shape, members, precision);
}

}  // namespace mlptrain
