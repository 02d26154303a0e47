#include "engines/fused/deep_engine.hpp"

#include <algorithm>

#include "cuda/launch.hpp"
#include "deep/deep.hpp"
#include "engines/gpu/graph_engine.hpp"

namespace mlptrain {
namespace {

// From a hidden unit's values to its slopes: past all hidden units and the outputs.
int slope_lines(const Shape& shape) {
  int lines = round_up(shape.outputs, deep::kTile);
  for (const int width : shape.hidden) lines += round_up(width, deep::kTile);
  return lines;
}

class DeepEngine final : public GraphEngine {
 public:
  DeepEngine(const GpuData& data, const Shape& shape, const std::vector<Member>& members, int networks_beside)
      : GraphEngine(data, shape, members, deep::kTile, deep::kTile, /*keeps_half_weights=*/true),
        most_workers_(std::max(1, data.gpu().multiprocessors / (static_cast<int>(members.size()) + networks_beside))) {
    // Spare multiprocessors shorten the step. Where there are none, more slabs at a time save partial gradients.
    const int slabs_each = ceil_div(ceil_div(most_rows(&TrainingConstants::batch_rows), kSlabRows), most_workers_);
    const auto fits = [&](int slabs) { return deep_shared_bytes(shape, slabs) <= data.gpu().shared_bytes; };
    while (slabs_ < std::min(slabs_each, deep::kMaxSlabs) && fits(2 * slabs_)) slabs_ *= 2;
    // The limit belongs to the kernel, which engines of other shapes share.
    check_cuda(
        cudaFuncSetAttribute(reinterpret_cast<const void*>(deep::kernel_for(slabs_)),
                             cudaFuncAttributeMaxDynamicSharedMemorySize, static_cast<int>(data.gpu().shared_bytes)),
        "loading the fused kernel");
    MemoryPlan memory;
    const int turns = ceil_div(most_rows(&TrainingConstants::batch_rows), slabs_ * kSlabRows);
    memory.add(partials_, members.size() * std::min(turns, most_workers_) * slots());
    allocate(memory, static_cast<int>(members.size()), most_workers_);
    record_graphs();
  }

  ~DeepEngine() override { drain(); }

 private:
  // Returns the workers of each member: no more than make the pass shorter, since each adds a partial gradient.
  [[nodiscard]] int enqueue_pass(const layers::Batch& batch) const {
    const int turns = ceil_div(batch.padded_rows, slabs_ * kSlabRows);
    const int workers = ceil_div(turns, ceil_div(turns, most_workers_));
    deep::Pass pass = {.data = data().view(),
                       .encoding = encoding(),
                       .batch = batch,
                       .weights = half_weights(),
                       .partials = partials_.get(),
                       .squared_errors = squared_errors(),
                       .hidden_layers = static_cast<int>(shape().hidden.size()),
                       .layers = {},
                       .slope_lines = shape().activation == Activation::kSilu ? slope_lines(shape()) : 0};
    for (int i = 0, line = 0; const auto& [width, units, weight_slot, bias_slot] : padded_layers()) {
      pass.layers[i++] = {width, units, weight_slot, bias_slot, line};
      line += width;
    }
    launch(deep::kernel_for(slabs_),
           {dim3(workers, 1, batch.count), deep::kThreads, stream(), deep_shared_bytes(shape(), slabs_)}, pass);
    return workers;
  }

  void enqueue_step(layers::Batch batch) const override {
    const int workers = enqueue_pass(batch);
    const layers::Tensors all = {1, {{partials_.get(), workers, 0, static_cast<int>(slots())}}};
    layers::launch_update(all, {batch, squared_errors(), workers}, half_weights(), stream());
  }

  [[nodiscard]] int enqueue_validation(layers::Batch batch) const override { return enqueue_pass(batch); }

  int most_workers_;
  int slabs_ = 1;
  DeviceBuffer<float> partials_;
};

}  // namespace

std::size_t deep_shared_bytes(const Shape& shape, int slabs) {
  const int copies = shape.activation == Activation::kSilu ? 2 : 1;
  return deep::shared_bytes(round_up(shape.encoded_inputs(), deep::kTile) + copies * slope_lines(shape), slabs);
}

std::unique_ptr<Engine> make_deep_engine(const GpuData& data, const Shape& shape, const std::vector<Member>& members,
                                         int networks_beside) {
  return std::make_unique<DeepEngine>(data, shape, members, networks_beside);
}

}  // namespace mlptrain
