#include <algorithm>
#include <cub/block/block_reduce.cuh>

#include "common/update.cuh"
#include "cuda/launch.hpp"
#include "layers/slab_grid.cuh"

namespace mlptrain::layers {
namespace {

constexpr int kWarps = kThreads / kWarpSize;
constexpr int kRowThreads = 8;  // Gathering, eight threads move one cache line of a row.

// A member that has stopped gathers zeros: its cursor may lie past its last batch.
__global__ void gather_kernel(DataView data, Batch batch, float* x, int width, float* errors, Ticket* ticket) {
  const Recipe& recipe = batch.plan.recipe;
  const Cursor cursor = batch.state->cursor;
  const bool running = cursor.status == Status::kRunning;
  if (blockIdx.x == gridDim.x - 1) {  // A block of its own, so that no row waits for it.
    if (threadIdx.x == 0) *ticket = {adam_step(recipe, cursor.step), gradient_scale(recipe, cursor), running};
    return;
  }
  const std::int64_t row = std::int64_t{blockIdx.x} * (kThreads / kRowThreads) + threadIdx.x / kRowThreads;
  if (row >= batch.padded_rows) return;

  const bool present = running && row < batch.rows;
  std::size_t source = 0;
  if (present && batch.training) {
    const auto place = static_cast<std::uint32_t>(batch_start(recipe, cursor) + row);
    source = batch.plan.train_rows[recipe.shuffle ? epoch_order(recipe, cursor.epoch)(place) : place];
  } else if (present) {
    source = batch.plan.val_rows[batch.first_val_row + row];
  }
  const float* record = data.records + source * data.stride;
  for (int quad = threadIdx.x % kRowThreads; quad < width / 4; quad += kRowThreads) {
    as_float4(x + row * width)[quad] = present ? first_of(as_float4(record)[quad], data.inputs - 4 * quad) : float4{};
  }
  for (int output = threadIdx.x % kRowThreads; output < data.outputs; output += kRowThreads) {
    errors[row * data.outputs + output] = present ? record[data.inputs + output] : 0;
  }
}

// Mapping: slab_grid.cuh, with a block for every slab.
__global__ void activate_kernel(Batch batch, int layer, float* h, const float* bias, int width) {
  if (thread_unit() >= width) return;
  const Recipe& recipe = batch.plan.recipe;
  float z[8];
  load_column(z, h, batch.padded_rows, width, blockIdx.x);
  const float unit_bias = bias[thread_unit()];
  const std::uint32_t threshold = batch.training ? recipe.drop_threshold : 0;
  const float keep_scale = batch.training ? static_cast<float>(recipe.keep_scale) : 1;
  RandomWords draws{};
  if (threshold > 0) {
    draws = dropout_draws(recipe.seed, batch.state->cursor.step, layer, thread_unit(), blockIdx.x, thread_quarter());
  }
#pragma unroll
  for (int i = 0; i < 8; ++i) {
    z[i] += unit_bias;
    z[i] = relu_passes(z[i]) && draw_keeps(draws.word[i / 2], i % 2, threshold) ? z[i] * keep_scale : 0;
  }
  store_column(z, h, batch.padded_rows, width, blockIdx.x);
}

// Mapping: a warp a row, striding over the batch; its lanes share the dot products.
__global__ void errors_kernel(Batch batch, OutputLayer layer, double* squared_errors) {
  const int lane = threadIdx.x % kWarpSize;
  float squares = 0;
  for (std::int64_t row = blockIdx.x * kWarps + threadIdx.x / kWarpSize; row < batch.rows; row += gridDim.x * kWarps) {
    for (int output = 0; output < layer.outputs; ++output) {
      float sum = 0;
      for (int quad = lane; quad < layer.width / 4; quad += kWarpSize) {
        const float4 h = as_float4(layer.h + row * layer.width)[quad];
        const float4 w = as_float4(layer.weights + output * layer.width)[quad];
        sum += h.x * w.x + h.y * w.y + h.z * w.z + h.w * w.w;
      }
      sum = warp_sum(sum);
      if (lane != 0) continue;
      float& error = layer.errors[row * layer.outputs + output];
      error = sum + layer.bias[output] - error;
      squares += error * error;
    }
  }
  using Reduce = cub::BlockReduce<float, kThreads>;
  __shared__ Reduce::TempStorage scratch;
  const float total = Reduce(scratch).Sum(squares);
  if (threadIdx.x == 0) squared_errors[blockIdx.x] = (batch.first_val_row > 0 ? squared_errors[blockIdx.x] : 0) + total;
}

}  // namespace

int error_partials(int padded_rows) { return std::min(ceil_div(padded_rows, kWarps), 1024); }

void launch_gather(const DataView& data, const Batch& batch, float* x, int width, float* errors, Ticket* ticket,
                   cudaStream_t stream) {
  const dim3 blocks(ceil_div(batch.padded_rows, kThreads / kRowThreads) + 1);
  launch(gather_kernel, {blocks, kThreads, stream}, data, batch, x, width, errors, ticket);
}

void launch_activate(const Batch& batch, int layer, float* h, const float* bias, int width, cudaStream_t stream) {
  const dim3 blocks(ceil_div(batch.padded_rows, kSlabRows), ceil_div(width, kBlockUnits));
  launch(activate_kernel, {blocks, kThreads, stream}, batch, layer, h, bias, width);
}

void launch_errors(const Batch& batch, const OutputLayer& layer, double* squared_errors, cudaStream_t stream) {
  launch(errors_kernel, {dim3(error_partials(batch.padded_rows)), kThreads, stream}, batch, layer, squared_errors);
}

}  // namespace mlptrain::layers
