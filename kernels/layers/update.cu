#include <cmath>
#include <cub/block/block_reduce.cuh>

#include "common/chunk_state.cuh"
#include "cuda/launch.hpp"
#include "layers/layers.hpp"
#include "layers/storage.cuh"

namespace mlptrain::layers {
namespace {

constexpr int kThreadBits = 8;
constexpr int kThreads = 1 << kThreadBits;

// A block updates 2^this many float4 vectors. With many partials, eight threads share the summing of each vector.
MLPTRAIN_HD int vector_bits_for(const Tensor& tensor) { return tensor.count > 8 ? kThreadBits - 3 : kThreadBits; }
MLPTRAIN_HD int blocks_for(const Tensor& tensor) { return ((tensor.slots / 4 - 1) >> vector_bits_for(tensor)) + 1; }

// The whole block calls; thread 0 gets the sum.
__device__ double total_squared_error(const MemberLoss& loss) {
  double sum = 0;
  for (int i = threadIdx.x; i < loss.error_count; i += kThreads) sum += loss.squared_errors[i];
  using Reduce = cub::BlockReduce<double, kThreads>;
  __shared__ Reduce::TempStorage scratch;
  return Reduce(scratch).Sum(sum);
}

// fp16 has all its digits only from 6e-5 to 65504, and the gradients shrink with the errors, the width and the depth.
// This scales the errors so that their Euclidean norm lies between 64 and 128. A gradient can then overflow only where
// the output changes 500 times as fast as a hidden unit. The scale depends on this batch alone, so nothing has to be
// stored for a resumed run, and no step is ever skipped. One block.
__global__ void loss_scale_kernel(const __grid_constant__ MemberLoss loss) {
  const double sum = total_squared_error(loss);
  if (threadIdx.x != 0 || !std::isfinite(sum)) return;
  int exponent = 0;
  std::frexp(sum, &exponent);
  const int shift = 7 - ((exponent + 1) >> 1);
  loss.step->loss_scale = ldexpf(1, shift);
  loss.step->gradient_scale = ldexpf(loss.step->gradient_scale, -shift);
}

// Sums partials `from`, from + step, ... of one vector, in that order. The time goes in waiting for L2, so the loads
// are issued in batches, all before the first is used.
__device__ __forceinline__ float4 sum_partials(const Tensor& tensor, std::uint32_t vector, int from, int step) {
  constexpr int kBatch = 8;
  const std::size_t stride = tensor.slots / 4;
  float4 sum{};
#pragma unroll 1
  for (; from < tensor.count; from += kBatch * step) {
    float4 terms[kBatch];
#pragma unroll
    for (int i = 0; i < kBatch; ++i) {
      const int partial = from + i * step;
      terms[i] = partial < tensor.count ? load4(tensor.partials, partial * stride + vector) : float4{};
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
    update_kernel(const __grid_constant__ Tensors tensors, const __grid_constant__ MemberLoss loss,
                  __half* half_weights) {
  const StepConstants step = *loss.step;
  if (!step.running) return;
  const MemberTable& members = loss.members;
  if (blockIdx.x == 0) {
    const double sum = total_squared_error(loss);
    if (threadIdx.x != 0) return;
    close_step(members.plans[loss.member].recipe, members.chunk_states[loss.member], sum, &members, loss.member);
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

  const Parameters parameters = members.parameters_of(loss.member);
  const std::size_t at = tensor->first_slot / 4 + vector;
  float4 w = updates ? load4(parameters.weights, at) : float4{};
  float4 m = updates ? load4(parameters.first_moment, at) : float4{};
  float4 v = updates ? load4(parameters.second_moment, at) : float4{};
  float4 sum = inside ? sum_partials(*tensor, vector, group, groups) : float4{};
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
  if (half_weights != nullptr) store4(w, half_weights, at);
}

// One block.
__global__ void close_epoch_kernel(const __grid_constant__ MemberLoss loss) {
  if (!loss.step->running) return;
  const double sum = total_squared_error(loss);
  if (threadIdx.x != 0) return;
  const MemberTable& members = loss.members;
  close_epoch(members.plans[loss.member].recipe, members.chunk_states[loss.member], sum, &members, loss.member);
}

// The next two kernels have a thread for every four slots.
Launch over_slots(std::size_t slots, cudaStream_t stream) {
  return {dim3(ceil_div<std::size_t>(slots / 4, kThreads)), kThreads, stream};
}

__global__ void round_weights_kernel(const float* weights, __half* half_weights, std::size_t slots) {
  const std::size_t at = std::size_t{blockIdx.x} * kThreads + threadIdx.x;
  if (at < slots / 4) store4(load4(weights, at), half_weights, at);
}

__global__ void keep_best_kernel(MemberLoss loss) {
  const MemberTable& members = loss.members;
  const std::size_t at = std::size_t{blockIdx.x} * kThreads + threadIdx.x;
  if (at >= members.slots / 4 || !loss.step->running) return;
  if (!keeps_weights(members.plans[loss.member].recipe, members.chunk_states[loss.member].cursor)) return;
  const Parameters parameters = members.parameters_of(loss.member);
  store4(load4(parameters.weights, at), parameters.best_weights, at);
}

}  // namespace

void launch_loss_scale(const MemberLoss& loss, cudaStream_t stream) {
  launch(loss_scale_kernel, {dim3(1), kThreads, stream}, loss);
}

void launch_update(const Tensors& tensors, const MemberLoss& loss, __half* half_weights, cudaStream_t stream) {
  int blocks = 1;
  for (int i = 0; i < tensors.count; ++i) blocks += blocks_for(tensors.list[i]);
  launch(update_kernel, {dim3(blocks), kThreads, stream}, tensors, loss, half_weights);
}

void launch_round_weights(const float* weights, __half* half_weights, std::size_t slots, cudaStream_t stream) {
  launch(round_weights_kernel, over_slots(slots, stream), weights, half_weights, slots);
}

void launch_close_epoch(const MemberLoss& loss, bool patient, cudaStream_t stream) {
  launch(close_epoch_kernel, {dim3(1), kThreads, stream}, loss);
  if (patient) launch(keep_best_kernel, over_slots(loss.members.slots, stream), loss);
}

}  // namespace mlptrain::layers
