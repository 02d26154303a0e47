#include <cmath>
#include <cub/block/block_reduce.cuh>

#include "cuda/launch.hpp"
#include "layers/batch.cuh"
#include "layers/storage.cuh"

namespace mlptrain::layers {
namespace {

constexpr int kThreadBits = 8;
constexpr int kThreads = 1 << kThreadBits;

// A block updates 2^this many float4 vectors. With many partials, eight threads share the summing of each vector.
MLPTRAIN_HD int vector_bits_for(const Tensor& tensor) { return tensor.count > 8 ? kThreadBits - 3 : kThreadBits; }
MLPTRAIN_HD int blocks_for(const Tensor& tensor) { return ((tensor.slots / 4 - 1) >> vector_bits_for(tensor)) + 1; }

// The whole block calls; thread 0 gets the sum.
__device__ double total_squared_error(const BatchLoss& loss) {
  double sum = 0;
  for (int i = threadIdx.x; i < loss.error_count; i += kThreads)
    sum += part_of(loss.squared_errors, loss.error_count)[i];
  using Reduce = cub::BlockReduce<double, kThreads>;
  __shared__ Reduce::TempStorage scratch;
  return Reduce(scratch).Sum(sum);
}

// fp16 has all its digits only from 6e-5 to 65504, and the gradients shrink with the errors, the width and the depth.
// This scales the errors so that their Euclidean norm lies between 64 and 128. A gradient can then overflow only where
// the output changes 500 times as fast as a hidden unit. The scale depends on this batch alone, so nothing has to be
// stored for a resumed run, and no step is ever skipped. Each member has one block.
__global__ void loss_scale_kernel(const __grid_constant__ BatchLoss loss) {
  const double sum = total_squared_error(loss);
  if (threadIdx.x != 0 || !std::isfinite(sum)) return;
  int exponent = 0;
  std::frexp(sum, &exponent);
  const int shift = 7 - ((exponent + 1) >> 1);
  StepConstants& step = step_of(loss.batch);
  step.loss_scale = ldexpf(1, shift);
  step.gradient_scale = ldexpf(step.gradient_scale, -shift);
}

// Sums partials `from`, from + step, ... of one vector, in that order. The time goes in waiting for L2, so the loads
// are issued in batches, all before the first is used.
template <class T>
__device__ __forceinline__ float4 sum_partials(const Tensor& tensor, std::uint32_t vector, int from, int step) {
  constexpr int kBatch = 8;
  const std::size_t stride = tensor.slots / 4;
  const T* partials = part_of(static_cast<const T*>(tensor.partials), tensor.count, tensor.slots);
  float4 sum{};
#pragma unroll 1
  for (; from < tensor.count; from += kBatch * step) {
    float4 terms[kBatch];
#pragma unroll
    for (int i = 0; i < kBatch; ++i) {
      const int partial = from + i * step;
      terms[i] = partial < tensor.count ? load4(partials, partial * stride + vector) : float4{};
    }
#pragma unroll
    for (const float4& term : terms) add_to(sum, term);
  }
  return sum;
}

// Mapping: block 0 counts the step, and the others go through the tensors in order. A block's threads form one group or
//          eight. Each group sums a share of the partials of the block's vectors, and the first group applies Adam.
// Barrier: with eight groups, one, after which `sums` holds the sums of all groups.
__global__ void __launch_bounds__(kThreads, 3)
    update_kernel(const __grid_constant__ Tensors tensors, const __grid_constant__ BatchLoss loss,
                  __half* half_weights) {
  const Batch& batch = loss.batch;
  const StepConstants step = step_of(batch);
  if (!step.running) return;
  if (blockIdx.x == 0) {
    const double sum = total_squared_error(loss);
    if (threadIdx.x != 0) return;
    close_step(plan_of(batch).constants, state_of(batch), sum, &batch.members, member_of(batch));
    return;
  }
  int block = blockIdx.x - 1;
  const Tensor* tensor = tensors.list;
  while (block >= blocks_for(*tensor)) block -= blocks_for(*tensor++);

  const int vector_bits = vector_bits_for(*tensor);
  const int groups = kThreads >> vector_bits;
  const int group = threadIdx.x >> vector_bits;
  const int vector = (block << vector_bits) + (threadIdx.x & ((1 << vector_bits) - 1));
  const bool inside = vector < tensor->slots / 4;
  const bool updates = inside && group == 0;

  const Parameters parameters = parameters_of(batch);
  const std::size_t at = tensor->first_slot / 4 + vector;
  float4 w = updates ? load4(parameters.weights, at) : float4{};
  float4 m = updates ? load4(parameters.first_moment, at) : float4{};
  float4 v = updates ? load4(parameters.second_moment, at) : float4{};
  const int from = inside ? group : tensor->count;
  float4 sum = tensor->is_bf16 ? sum_partials<Bf16>(*tensor, vector, from, groups)
                               : sum_partials<float>(*tensor, vector, from, groups);
  __shared__ float4 sums[kThreads];
  if (groups > 1) {
    sums[threadIdx.x] = sum;
    __syncthreads();
  }
  if (!updates) return;
#pragma unroll 1
  for (int other = 1; other < groups; ++other) add_to(sum, sums[(other << vector_bits) + threadIdx.x]);

  adam_update(step.adam, sum.x * step.gradient_scale, w.x, m.x, v.x);
  adam_update(step.adam, sum.y * step.gradient_scale, w.y, m.y, v.y);
  adam_update(step.adam, sum.z * step.gradient_scale, w.z, m.z, v.z);
  adam_update(step.adam, sum.w * step.gradient_scale, w.w, m.w, v.w);
  store4(w, parameters.weights, at);
  store4(m, parameters.first_moment, at);
  store4(v, parameters.second_moment, at);
  if (half_weights != nullptr) store4(w, half_weights + member_of(batch) * half_stride(batch.members.slots), at);
}

// Each member has one block.
__global__ void close_epoch_kernel(const __grid_constant__ BatchLoss loss) {
  const Batch& batch = loss.batch;
  if (!step_of(batch).running) return;
  const double sum = total_squared_error(loss);
  if (threadIdx.x != 0) return;
  close_epoch(plan_of(batch).constants, state_of(batch), sum, &batch.members, member_of(batch));
}

// The next two kernels have a thread for every four slots.
Launch over_slots(std::size_t slots, int members, cudaStream_t stream) {
  return {dim3(ceil_div<std::size_t>(slots / 4, kThreads), 1, members), kThreads, stream};
}

__global__ void round_weights_kernel(const float* weights, __half* half_weights, std::size_t slots) {
  const std::size_t at = std::size_t{blockIdx.x} * kThreads + threadIdx.x;
  if (at < slots / 4) store4(load4(weights, at), half_weights, at);
}

__global__ void keep_best_kernel(const __grid_constant__ Batch batch) {
  const std::size_t at = std::size_t{blockIdx.x} * kThreads + threadIdx.x;
  if (at >= batch.members.slots / 4 || !step_of(batch).running) return;
  if (!keeps_weights(plan_of(batch).constants, state_of(batch).cursor)) return;
  const Parameters parameters = parameters_of(batch);
  store4(load4(parameters.weights, at), parameters.best_weights, at);
}

}  // namespace

void launch_loss_scale(const BatchLoss& loss, cudaStream_t stream) {
  launch(loss_scale_kernel, {dim3(1, 1, loss.batch.count), kThreads, stream}, loss);
}

void launch_update(const Tensors& tensors, const BatchLoss& loss, __half* half_weights, cudaStream_t stream) {
  int blocks = 1;
  for (int i = 0; i < tensors.count; ++i) blocks += blocks_for(tensors.list[i]);
  launch(update_kernel, {dim3(blocks, 1, loss.batch.count), kThreads, stream}, tensors, loss, half_weights);
}

void launch_round_weights(const float* weights, __half* half_weights, std::size_t slots, cudaStream_t stream) {
  launch(round_weights_kernel, over_slots(slots, 1, stream), weights, half_weights, slots);
}

void launch_close_epoch(const BatchLoss& loss, bool patient, cudaStream_t stream) {
  launch(close_epoch_kernel, {dim3(1, 1, loss.batch.count), kThreads, stream}, loss);
  if (patient) launch(keep_best_kernel, over_slots(loss.batch.members.slots, loss.batch.count, stream), loss.batch);
}

}  // namespace mlptrain::layers
