#include "engines/fused/fused_engine.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>

#include "cuda/architecture.hpp"
#include "cuda/launch.hpp"
#include "engines/gpu.hpp"
#include "engines/gpu/gpu_engine.hpp"
#include "fused/fused.hpp"

namespace mlptrain {
namespace {

constexpr int kGraphRounds = 32;

// Null if the shape is larger than all.
const fused::Kernel* smallest_kernel(const Shape& shape) {
  const auto all = fused::kernels();
  const auto found = std::ranges::find_if(all, [&](const fused::Kernel& kernel) {
    return kernel.layout.inputs >= shape.inputs && kernel.layout.hidden1 >= shape.hidden[0] &&
           kernel.layout.hidden2 >= shape.hidden[1];
  });
  return found == all.end() ? nullptr : &*found;
}

class FusedEngine final : public GpuEngine {
 public:
  FusedEngine(const GpuData& data, const Shape& shape, const std::vector<Member>& members, const FusedTuning& tuning)
      : GpuEngine(data, shape, members), kernel_(*smallest_kernel(shape)) {
    const int slots = kernel_.layout.slots(shape.outputs);
    arguments_.slabs_per_block = ceil_div(tuning.rows_per_block, kSlabRows);
    arguments_.narrow_partials = tuning.narrow_partials;
    plan_teams(slots / 4);

    MemoryPlan plan;
    plan.add(packed_weights_, members.size() * packed_words());
    plan.add(partials_, members.size() * team_blocks_ * slots);
    plan.add(squared_errors_, members.size() * round_up(team_blocks_, 4));
    plan.add(handover_, members.size());
    plan.add(barriers_, members.size() * fused::kBarrierWords);
    start(plan, slots);
    arguments_.data = data.view();
    arguments_.members = table();
    arguments_.packed_weights = packed_weights_.get();
    arguments_.partials = partials_.get();
    arguments_.squared_errors = squared_errors_.get();
    arguments_.handover = handover_.get();
    arguments_.barriers = barriers_.get();
    if (!tuning.persistent || !can_persist()) record_graph();
  }

  ~FusedEngine() override { drain(); }

  // A hundred steps hide a launch, unless they would hold the card for long: a slow one takes some 5 us over a slab.
  [[nodiscard]] int min_chunk_steps() const override {
    constexpr std::int64_t kSlabsInATenthOfASecond = 20000;
    std::int64_t slabs = 1;
    for (const MemberPlan& plan : plans()) {
      const Recipe& recipe = plan.recipe;
      const std::int64_t rows = std::int64_t{recipe.batch_rows} + recipe.val_rows / recipe.steps_per_epoch;
      slabs = std::max(slabs, ceil_div<std::int64_t>(rows, kSlabRows * team_blocks_));
    }
    return static_cast<int>(std::clamp<std::int64_t>(kSlabsInATenthOfASecond / (slabs * waves_), 1, 100));
  }

 private:
  [[nodiscard]] std::size_t packed_words() const { return kernel_.layout.matrix_slots() / 2; }

  // Teams are as large as is useful, provided that all fit on the card at once.
  void plan_teams(int quads) {
    const void* entry = reinterpret_cast<const void*>(kernel_.entry);
    check_cuda(cudaFuncSetAttribute(entry, cudaFuncAttributeMaxDynamicSharedMemorySize,
                                    static_cast<int>(kernel_.shared_bytes)),
               "loading the fused kernel");
    int per_multiprocessor = 0;
    check_cuda(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&per_multiprocessor, entry, kernel_.threads,
                                                             kernel_.shared_bytes),
               "loading the fused kernel");
    const int resident = std::max(1, per_multiprocessor * data().gpu().multiprocessors);
    const int count = static_cast<int>(plans().size());

    int useful = ceil_div(4 * quads, kernel_.threads);  // Four threads share the summing of each quad.
    for (const MemberPlan& plan : plans()) {
      const int slabs = ceil_div(std::max(plan.recipe.batch_rows, plan.recipe.val_rows), kSlabRows);
      useful = std::max(useful, fused::worker_count(slabs, resident, arguments_.slabs_per_block));
    }
    team_blocks_ = std::clamp(resident / count, 1, useful);
    arguments_.quads_per_block = round_up(ceil_div(quads, team_blocks_), 8);  // Whole cache lines.
    arguments_.update_lane_bits = std::bit_width<unsigned>(std::min(kernel_.threads, arguments_.quads_per_block) - 1);
    waves_ = ceil_div(count, resident);
  }

  [[nodiscard]] cudaError_t try_launch_part(fused::Part part) const {
    fused::Arguments arguments = arguments_;
    arguments.part = part;
    const bool cooperative = part == fused::Part::kAllRounds && team_blocks_ > 1;
    return try_launch(
        kernel_.entry,
        {dim3(team_blocks_, plans().size()), kernel_.threads, stream(), kernel_.shared_bytes, cooperative}, arguments);
  }

  // Asks by launching, before any chunk has given the kernel work. A card shared through MPS, for one, may refuse.
  [[nodiscard]] bool can_persist() const {
    const cudaError_t status = try_launch_part(fused::Part::kAllRounds);
    if (status == cudaErrorCooperativeLaunchTooLarge || status == cudaErrorNotSupported) {
      cudaGetLastError();
      return false;
    }
    check_cuda(status, "launching the fused kernel");
    return true;
  }

  void record_graph() {
    graph_ = capture(stream(), [&] {
      for (int round = 0; round < kGraphRounds; ++round) {
        check_cuda(try_launch_part(fused::Part::kOnePass), "recording a graph");
        check_cuda(try_launch_part(fused::Part::kOneSettlement), "recording a graph");
      }
    });
  }

  void enqueue(int steps) override {
    if (graph_) {  // Rounds beyond the chunk's end return at once.
      const bool validated = std::ranges::any_of(plans(), [](const MemberPlan& p) { return p.recipe.val_rows > 0; });
      for (int rounds = steps + (validated ? epochs_within(steps) : 0); rounds > 0; rounds -= kGraphRounds) {
        check_cuda(cudaGraphLaunch(graph_.get(), stream()), "training");
      }
      return;
    }
    const std::size_t barrier_bytes = plans().size() * fused::kBarrierWords * sizeof(std::uint32_t);
    check_cuda(cudaMemsetAsync(barriers_.get(), 0, barrier_bytes, stream()), "training");
    check_cuda(try_launch_part(fused::Part::kAllRounds), "training");
  }

  [[nodiscard]] std::size_t weight_slot(int layer, int unit, int input) const override {
    const fused::Layout& layout = kernel_.layout;
    if (layer == 0) return fused::matrix_slot(unit, input, layout.inputs);
    if (layer == 1) return layout.w2() + fused::matrix_slot(unit, input, layout.hidden1);
    return layout.w3() + unit * layout.hidden2 + input;
  }

  [[nodiscard]] std::size_t bias_slot(int layer, int unit) const override {
    const fused::Layout& layout = kernel_.layout;
    return std::array{layout.b1(), layout.b2(), layout.b3()}.at(layer) + unit;
  }

  void state_was_set(int member, const Cursor& /*cursor*/) override {
    fused::launch_pack(table().parameters_of(member).weights, packed_weights_.get() + member * packed_words(),
                       kernel_.layout.matrix_slots(), stream());
  }

  [[nodiscard]] bool members_overlap() const override { return true; }

  const fused::Kernel& kernel_;
  fused::Arguments arguments_{};
  int team_blocks_ = 1;
  int waves_ = 1;  // How many times over the members fill the card.
  DeviceBuffer<std::uint32_t> packed_weights_, barriers_;
  DeviceBuffer<float> partials_, squared_errors_;
  DeviceBuffer<ChunkState> handover_;
  Graph graph_;  // Null when the kernel is persistent.
};

}  // namespace

std::string fused_obstacle(const Gpu& gpu, const Shape& shape) {
  if (gpu.architecture < 80) return fmt::format("it needs sm_80 or later, and {} is sm_{}", gpu.name, gpu.architecture);
  if (architecture_of_code(gpu) < 80)
    return fmt::format("it was not built for sm_{} (see --version)", gpu.architecture);
  const fused::Layout largest = fused::kernels().back().layout;
  const fused::Kernel* kernel = shape.hidden.size() == 2 ? smallest_kernel(shape) : nullptr;
  if (kernel == nullptr || shape.outputs > fused::kMaxOutputs) {
    return fmt::format("it takes up to {} inputs, two hidden layers of up to {} and {} outputs, not {}", largest.inputs,
                       largest.hidden1, fused::kMaxOutputs, shape.describe());
  }
  if (kernel->shared_bytes > gpu.shared_bytes) {
    return fmt::format("{} needs {} KiB of shared memory, and {} has {}", shape.describe(),
                       ceil_div<std::size_t>(kernel->shared_bytes, 1024), gpu.name, gpu.shared_bytes / 1024);
  }
  return "";
}

std::unique_ptr<Engine> make_fused_engine(const GpuData& data, const Shape& shape, const std::vector<Member>& members,
                                          const FusedTuning& tuning) {
  return std::make_unique<FusedEngine>(data, shape, members, tuning);
}

}  // namespace mlptrain
