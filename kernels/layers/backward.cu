// Both kernels use the mapping of slab_grid.cuh; block x takes slabs x, x + gridDim.x, ... and writes partial sum x.
#include <algorithm>

#include "cuda/launch.hpp"
#include "layers/slab_grid.cuh"

namespace mlptrain::layers {
namespace {

// Sums `term` over the four threads that share a unit, into row[unit]; with `first`, over what was there.
// Barriers: (1) all terms are in shared memory; (2) they have been read, so the next call may overwrite them.
__device__ void add_to_partial(float term, float* row, int width, bool first) {
  __shared__ float terms[4][kBlockUnits];
  const int column = threadIdx.x % kBlockUnits;
  terms[thread_quarter()][column] = term;
  __syncthreads();
  if (thread_quarter() == 0 && thread_unit() < width) {
    const float sum = (terms[0][column] + terms[1][column]) + (terms[2][column] + terms[3][column]);
    row[thread_unit()] = (first ? 0 : row[thread_unit()]) + sum;
  }
  __syncthreads();
}

// A unit's activation is zero exactly where ReLU or dropout cut it off, so no mask has to be kept. Returns the sum.
__device__ float store_dz(float (&dh)[8], const float (&h)[8], const Batch& batch, float* dz, int width, int slab) {
  float sum = 0;
#pragma unroll
  for (int i = 0; i < 8; ++i) {
    dh[i] = relu_passes(h[i]) ? dh[i] * static_cast<float>(batch.plan.recipe.keep_scale) : 0;
    sum += dh[i];
  }
  store_column(dh, dz, batch.padded_rows, width, slab);
  return sum;
}

// The first warp of each first block sums a slab's errors, a lane a row.
__device__ void add_to_bias_partial(const Batch& batch, const OutputLayer& layer, int slab, int output, float* row) {
  if (blockIdx.y != 0 || threadIdx.x >= kWarpSize) return;
  const std::int64_t at = std::int64_t{slab} * kSlabRows + threadIdx.x;
  const float sum = warp_sum(at < batch.rows ? layer.errors[at * layer.outputs + output] : 0);
  if (threadIdx.x == 0) row[output] = (slab == static_cast<int>(blockIdx.x) ? 0 : row[output]) + sum;
}

__global__ void output_backward_kernel(Batch batch, OutputLayer layer, float* weight_partials, float* bias_partials,
                                       HiddenGradient hidden) {
  const std::size_t partial = blockIdx.x;
  float bias_sum = 0;
  for (int slab = blockIdx.x; slab < ceil_div(batch.padded_rows, kSlabRows); slab += gridDim.x) {
    float h[8];
    load_column(h, layer.h, batch.padded_rows, layer.width, slab);
    float dh[8] = {};
    for (int output = 0; output < layer.outputs; ++output) {
      const float weight = thread_unit() < layer.width ? layer.weights[output * layer.width + thread_unit()] : 0;
      float weight_sum = 0;
#pragma unroll
      for (int i = 0; i < 8; ++i) {
        const std::int64_t row = thread_row(slab, i);
        const float error = row < batch.rows ? layer.errors[row * layer.outputs + output] : 0;
        dh[i] += error * weight;
        weight_sum += error * h[i];
      }
      add_to_bias_partial(batch, layer, slab, output, bias_partials + partial * round_up(layer.outputs, 4));
      add_to_partial(weight_sum, weight_partials + (partial * layer.outputs + output) * layer.width, layer.width,
                     slab == static_cast<int>(blockIdx.x));
    }
    bias_sum += store_dz(dh, h, batch, hidden.dz, layer.width, slab);
  }
  add_to_partial(bias_sum, hidden.bias_partials + partial * layer.width, layer.width, true);
}

__global__ void deactivate_kernel(Batch batch, const float* activations, int width, HiddenGradient hidden) {
  float bias_sum = 0;
  for (int slab = blockIdx.x; slab < ceil_div(batch.padded_rows, kSlabRows); slab += gridDim.x) {
    float h[8];
    float dh[8];
    load_column(h, activations, batch.padded_rows, width, slab);
    load_column(dh, hidden.dz, batch.padded_rows, width, slab);
    bias_sum += store_dz(dh, h, batch, hidden.dz, width, slab);
  }
  add_to_partial(bias_sum, hidden.bias_partials + blockIdx.x * width, width, true);
}

Launch over_columns(const Batch& batch, int width, int floats_each, cudaStream_t stream) {
  return {dim3(column_partials(batch.padded_rows, floats_each), ceil_div(width, kBlockUnits)), kThreads, stream};
}

}  // namespace

int column_partials(int padded_rows, int floats_each) {
  return std::min(ceil_div(padded_rows, kSlabRows), std::clamp(kPartialFloats / floats_each, 1, 256));
}

void launch_output_backward(const Batch& batch, const OutputLayer& layer, float* weight_partials, float* bias_partials,
                            const HiddenGradient& hidden, cudaStream_t stream) {
  launch(output_backward_kernel, over_columns(batch, layer.width, layer.width * layer.outputs, stream), batch, layer,
         weight_partials, bias_partials, hidden);
}

void launch_deactivate(const Batch& batch, const float* h, int width, const HiddenGradient& hidden,
                       cudaStream_t stream) {
  launch(deactivate_kernel, over_columns(batch, width, width, stream), batch, h, width, hidden);
}

}  // namespace mlptrain::layers
