#include <algorithm>
#include <cub/block/block_reduce.cuh>

#include "common/chunk_state.cuh"
#include "cuda/launch.hpp"
#include "layers/slab_grid.cuh"

namespace mlptrain::layers {
namespace {

constexpr int kWarps = kThreads / kWarpSize;
constexpr int kRowThreads = 8;  // In the gather, eight threads move one cache line of a row.

// A member that has stopped gathers zeros, because its cursor may lie past its last batch.
template <class T>
__global__ void gather_kernel(DataView data, Batch batch, T* x, int width, float* errors) {
  const Recipe& recipe = batch.plan.recipe;
  const Cursor cursor = batch.state->cursor;
  const bool running = cursor.status == Status::kRunning;
  if (blockIdx.x == gridDim.x - 1) {  // The constants have a block of their own, so that no row waits for them.
    if (threadIdx.x == 0)
      *batch.step = {adam_step(recipe, cursor.step), 1, gradient_scale(batch_size(recipe, cursor), recipe.outputs),
                     running};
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
  for (int i = threadIdx.x % kRowThreads; i < width / 4; i += kRowThreads) {
    const int left = present ? data.inputs - 4 * i : 0;
    store4(left > 0 ? first_of(load4(record, i), left) : float4{}, x + row * width, i);
  }
  for (int output = threadIdx.x % kRowThreads; output < data.outputs; output += kRowThreads) {
    errors[row * data.outputs + output] = present ? record[data.inputs + output] : 0;
  }
}

// Mapping: slab_grid.cuh, with a block for every slab.
template <class T>
__global__ void activation_kernel(Batch batch, int layer, T* h, const float* bias, int width) {
  if (first_unit<T>() >= width) return;
  const Recipe& recipe = batch.plan.recipe;
  Columns<T> z;
  load_columns(z, h, batch.padded_rows, width, blockIdx.x);
  const std::uint32_t threshold = batch.training ? recipe.drop_threshold : 0;
  const float keep_scale = batch.training ? static_cast<float>(recipe.keep_scale) : 1;
#pragma unroll
  for (int u = 0; u < kThreadUnits<T>; ++u) {
    const int unit = first_unit<T>() + u;
    const float unit_bias = bias[unit];
    RandomWords draws{};
    if (threshold > 0) {
      draws = dropout_draws(recipe.seed, batch.state->cursor.step, layer, unit, blockIdx.x, thread_quarter());
    }
#pragma unroll
    for (int i = 0; i < 8; ++i) {
      const float sum = z[i][u] + unit_bias;
      z[i][u] = relu_passes(sum) && draw_keeps(draws.word[i / 2], i % 2, threshold) ? sum * keep_scale : 0;
    }
  }
  store_columns(z, h, batch.padded_rows, width, blockIdx.x);
}

// Mapping: each warp takes one row at a time, striding over the batch, and its lanes share the dot products.
template <class T>
__global__ void errors_kernel(Batch batch, OutputLayer<T> layer, double* squared_errors) {
  const int lane = threadIdx.x % kWarpSize;
  float squares = 0;
  for (std::int64_t row = blockIdx.x * kWarps + threadIdx.x / kWarpSize; row < batch.rows; row += gridDim.x * kWarps) {
    for (int output = 0; output < layer.outputs; ++output) {
      float sum = 0;
      for (int i = lane; i < layer.width / 4; i += kWarpSize) {
        const float4 h = load4(layer.h + row * layer.width, i);
        const float4 w = load4(layer.weights + output * layer.width, i);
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

template <class T>
void launch_gather(const DataView& data, const Batch& batch, T* x, int width, float* errors, cudaStream_t stream) {
  const dim3 blocks(ceil_div(batch.padded_rows, kThreads / kRowThreads) + 1);
  launch(gather_kernel<T>, {blocks, kThreads, stream}, data, batch, x, width, errors);
}

template <class T>
void launch_activation(const Batch& batch, int layer, T* h, const float* bias, int width, cudaStream_t stream) {
  const dim3 blocks(ceil_div(batch.padded_rows, kSlabRows), ceil_div(width, kBlockUnits<T>));
  launch(activation_kernel<T>, {blocks, kThreads, stream}, batch, layer, h, bias, width);
}

template <class T>
void launch_errors(const Batch& batch, const OutputLayer<T>& layer, double* squared_errors, cudaStream_t stream) {
  launch(errors_kernel<T>, {dim3(error_partials(batch.padded_rows)), kThreads, stream}, batch, layer, squared_errors);
}

template void launch_gather(const DataView&, const Batch&, float*, int, float*, cudaStream_t);
template void launch_gather(const DataView&, const Batch&, __half*, int, float*, cudaStream_t);
template void launch_activation(const Batch&, int, float*, const float*, int, cudaStream_t);
template void launch_activation(const Batch&, int, __half*, const float*, int, cudaStream_t);
template void launch_errors(const Batch&, const OutputLayer<float>&, double*, cudaStream_t);
template void launch_errors(const Batch&, const OutputLayer<__half>&, double*, cudaStream_t);

}  // namespace mlptrain::layers
