#include <cub/block/block_reduce.cuh>

#include "common/chunk_state.cuh"
#include "common/update.cuh"
#include "cuda/launch.hpp"
#include "layers/layers.hpp"

namespace mlptrain::layers {
namespace {

constexpr int kThreadBits = 8;
constexpr int kThreads = 1 << kThreadBits;

// A block updates 2^this many quads. With many partials, eight threads share the summing of each.
MLPTRAIN_HD int lane_bits_for(const Tensor& tensor) { return tensor.count > 8 ? kThreadBits - 3 : kThreadBits; }
MLPTRAIN_HD int blocks_for(const Tensor& tensor) { return ((tensor.slots / 4 - 1) >> lane_bits_for(tensor)) + 1; }

// The whole block calls; thread 0 gets the sum.
__device__ double total_squared_error(const Books& books) {
  double sum = 0;
  for (int i = threadIdx.x; i < books.error_count; i += kThreads) sum += books.squared_errors[i];
  using Reduce = cub::BlockReduce<double, kThreads>;
  __shared__ Reduce::TempStorage scratch;
  return Reduce(scratch).Sum(sum);
}

// Mapping: block 0 counts the step; the others go through the tensors in order, and read the ticket, not the chunk
// state.
__global__ void __launch_bounds__(kThreads)
    update_kernel(const __grid_constant__ Tensors tensors, const __grid_constant__ Books books) {
  const Ticket ticket = *books.ticket;
  if (!ticket.running) return;
  if (blockIdx.x == 0) {
    const double sum = total_squared_error(books);
    if (threadIdx.x != 0) return;
    const MemberTable& members = books.members;
    close_step(members.plans[books.member].recipe, members.chunk_states[books.member], sum, &members, books.member);
    return;
  }
  int block = blockIdx.x - 1;
  const Tensor* tensor = tensors.list;
  while (block >= blocks_for(*tensor)) block -= blocks_for(*tensor++);

  const Parameters all = books.members.parameters_of(books.member);
  const int first = tensor->first_slot;
  const Update update = {{all.weights + first, all.first_moment + first, all.second_moment + first, nullptr},
                         ticket.adam,
                         ticket.gradient_scale};
  const std::uint32_t quad_count = tensor->slots / 4;
  const int lane_bits = lane_bits_for(*tensor);
  __shared__ float4 scratch[kThreads];
  update_quads<kThreads>(update, Partials<float4>{as_float4(tensor->partials), quad_count, tensor->count},
                         block << lane_bits, quad_count, lane_bits, scratch,
                         [](std::uint32_t /*quad*/, const float4& /*weights*/) {});
}

// One block.
__global__ void close_epoch_kernel(const __grid_constant__ Books books) {
  if (!books.ticket->running) return;
  const double sum = total_squared_error(books);
  if (threadIdx.x != 0) return;
  const MemberTable& members = books.members;
  close_epoch(members.plans[books.member].recipe, members.chunk_states[books.member], sum, &members, books.member);
}

// A thread a quad.
__global__ void keep_best_kernel(Books books) {
  const MemberTable& members = books.members;
  const std::size_t quad = std::size_t{blockIdx.x} * kThreads + threadIdx.x;
  if (quad >= members.slots / 4 || !books.ticket->running) return;
  if (!keeps_weights(members.plans[books.member].recipe, members.chunk_states[books.member].cursor)) return;
  const Parameters parameters = members.parameters_of(books.member);
  as_float4(parameters.best_weights)[quad] = as_float4(parameters.weights)[quad];
}

}  // namespace

void launch_update(const Tensors& tensors, const Books& books, cudaStream_t stream) {
  int blocks = 1;
  for (int i = 0; i < tensors.count; ++i) blocks += blocks_for(tensors.list[i]);
  launch(update_kernel, {dim3(blocks), kThreads, stream}, tensors, books);
}

void launch_close_epoch(const Books& books, bool patient, cudaStream_t stream) {
  launch(close_epoch_kernel, {dim3(1), kThreads, stream}, books);
  if (!patient) return;
  launch(keep_best_kernel, {dim3(ceil_div<std::size_t>(books.members.slots / 4, kThreads)), kThreads, stream}, books);
}

}  // namespace mlptrain::layers
