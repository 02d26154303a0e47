// Both kernels use the mapping of slab_grid.cuh; block x takes slabs x, x + gridDim.x, ... and writes partial sum x.
#include <algorithm>

#include "cuda/launch.hpp"
#include "layers/slab_grid.cuh"

namespace mlptrain::layers {
namespace {

__device__ __forceinline__ std::size_t own_partial() { return std::size_t{blockIdx.z} * gridDim.x + blockIdx.x; }

// One value for each of a thread's units.
template <class T>
using UnitSums = float[kThreadUnits<T>];

// Sums each unit's `terms` over the four threads that share the unit, and adds the result to row[unit]. With `first`,
// the result replaces row[unit] instead.
// Barriers: (1) all terms are in shared memory; (2) they have been read, so the next call may overwrite them.
template <class T>
__device__ __forceinline__ void add_to_partial(const UnitSums<T>& terms, float* row, int width, bool first) {
  __shared__ float shared[kThreadUnits<T>][4][kBlockWords];
  const int word = threadIdx.x % kBlockWords;
#pragma unroll
  for (int u = 0; u < kThreadUnits<T>; ++u) shared[u][thread_quarter()][word] = terms[u];
  __syncthreads();
  if (const int u = thread_quarter(); u < kThreadUnits<T> && first_unit<T>() < width) {
    const float sum = (shared[u][0][word] + shared[u][1][word]) + (shared[u][2][word] + shared[u][3][word]);
    float& partial = row[first_unit<T>() + u];
    partial = (first ? 0 : partial) + sum;
  }
  __syncthreads();
}

// Stores dZ and adds it to `bias_sums`. `h` holds the slopes or, with ReLU, the activations: those are zero exactly
// where ReLU or dropout cut the unit off, so no mask has to be kept.
template <class T>
__device__ __forceinline__ void store_dz(Columns<T>& dh, const Columns<T>& h, const Batch& batch,
                                         const HiddenGradient<T>& hidden, int width, int slab, UnitSums<T>& bias_sums) {
  const auto keep_scale = static_cast<float>(plan_of(batch).constants.keep_scale);
#pragma unroll
  for (int u = 0; u < kThreadUnits<T>; ++u) {
    float sum = 0;
#pragma unroll
    for (int i = 0; i < 8; ++i) {
      dh[i][u] = hidden.slopes != nullptr ? dh[i][u] * h[i][u] : relu_passes(h[i][u]) ? dh[i][u] * keep_scale : 0;
      sum += dh[i][u];
    }
    bias_sums[u] += sum;
  }
  store_columns(dh, hidden.dz, batch.padded_rows, width, slab);
}

template <class T>
__global__ void output_backward_kernel(const __grid_constant__ Batch batch, OutputLayer<T> layer,
                                       float* weight_partials, float* bias_partials, HiddenGradient<T> hidden) {
  const std::size_t partial = own_partial();
  const float scale = kIsHalf<T> ? step_of(batch).loss_scale : 1;
  const int rows = step_of(batch).rows;
  const float* weights = parameters_of(batch).weights + layer.weight_slot;
  const float* errors = part_of(layer.errors, batch.padded_rows, layer.outputs);
  const auto scaled_error = [&](std::int64_t row, int output) {
    return row < rows ? errors[row * layer.outputs + output] * scale : 0;
  };
  UnitSums<T> bias_sums = {};
  for (int slab = blockIdx.x; slab < ceil_div(batch.padded_rows, kSlabRows); slab += gridDim.x) {
    const bool first = slab == static_cast<int>(blockIdx.x);
    Columns<T> h;
    load_columns(h, layer.h, batch.padded_rows, layer.width, slab);
    Columns<T> dh = {};
    for (int output = 0; output < layer.outputs; ++output) {
      UnitSums<T> weight_sums = {};
#pragma unroll
      for (int u = 0; u < kThreadUnits<T>; ++u) {
        const int unit = first_unit<T>() + u;
        const float weight = unit < layer.width ? weights[output * layer.width + unit] : 0;
#pragma unroll
        for (int i = 0; i < 8; ++i) {
          const float error = scaled_error(thread_row(slab, i), output);
          dh[i][u] += error * weight;
          weight_sums[u] += error * h[i][u];
        }
      }
      if (blockIdx.y == 0 && threadIdx.x < kWarpSize) {  // One warp sums the slab's errors, with a row in each lane.
        const float sum = warp_sum(scaled_error(std::int64_t{slab} * kSlabRows + threadIdx.x, output));
        float& bias_partial = bias_partials[partial * round_up(layer.outputs, 4) + output];
        if (threadIdx.x == 0) bias_partial = (first ? 0 : bias_partial) + sum;
      }
      add_to_partial<T>(weight_sums, weight_partials + (partial * layer.outputs + output) * layer.width, layer.width,
                        first);
    }
    if (hidden.slopes != nullptr) load_columns(h, hidden.slopes, batch.padded_rows, layer.width, slab);
    store_dz(dh, h, batch, hidden, layer.width, slab, bias_sums);
  }
  add_to_partial<T>(bias_sums, hidden.bias_partials + partial * layer.width, layer.width, true);
}

template <class T>
__global__ void activation_backward_kernel(const __grid_constant__ Batch batch, const T* activations, int width,
                                           HiddenGradient<T> hidden) {
  UnitSums<T> bias_sums = {};
  for (int slab = blockIdx.x; slab < ceil_div(batch.padded_rows, kSlabRows); slab += gridDim.x) {
    Columns<T> h;
    Columns<T> dh;
    load_columns(h, hidden.slopes != nullptr ? hidden.slopes : activations, batch.padded_rows, width, slab);
    load_columns(dh, hidden.dz, batch.padded_rows, width, slab);
    store_dz(dh, h, batch, hidden, width, slab, bias_sums);
  }
  add_to_partial<T>(bias_sums, hidden.bias_partials + own_partial() * width, width, true);
}

template <class T>
Launch over_columns(const Batch& batch, int width, int floats_each, cudaStream_t stream) {
  return {dim3(column_partials(batch.padded_rows, floats_each), ceil_div(width, kBlockUnits<T>), batch.count), kThreads,
          stream};
}

}  // namespace

int column_partials(int padded_rows, int floats_each) {
  return std::min(ceil_div(padded_rows, kSlabRows), std::clamp(kPartialFloats / floats_each, 1, 256));
}

template <class T>
void launch_output_backward(const Batch& batch, const OutputLayer<T>& layer, float* weight_partials,
                            float* bias_partials, const HiddenGradient<T>& hidden, cudaStream_t stream) {
  launch(output_backward_kernel<T>, over_columns<T>(batch, layer.width, layer.width * layer.outputs, stream), batch,
         layer, weight_partials, bias_partials, hidden);
}

template <class T>
void launch_activation_backward(const Batch& batch, const T* h, int width, const HiddenGradient<T>& hidden,
                                cudaStream_t stream) {
  launch(activation_backward_kernel<T>, over_columns<T>(batch, width, width, stream), batch, h, width, hidden);
}

template void launch_output_backward(const Batch&, const OutputLayer<float>&, float*, float*,
                                     const HiddenGradient<float>&, cudaStream_t);
template void launch_output_backward(const Batch&, const OutputLayer<__half>&, float*, float*,
                                     const HiddenGradient<__half>&, cudaStream_t);
template void launch_activation_backward(const Batch&, const float*, int, const HiddenGradient<float>&, cudaStream_t);
template void launch_activation_backward(const Batch&, const __half*, int, const HiddenGradient<__half>&, cudaStream_t);

}  // namespace mlptrain::layers
