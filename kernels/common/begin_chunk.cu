#include "common/views.hpp"
#include "cuda/launch.hpp"
#include "ptx.cuh"

namespace mlptrain {
namespace {

constexpr int kThreads = 128;

// Each member has one thread.
__global__ void begin_chunk_kernel(MemberTable members, int steps) {
  const int member = blockIdx.x * kThreads + threadIdx.x;
  if (member >= members.count) return;
  ChunkState& state = members.chunk_states[member];
  state.stop_step = state.cursor.step + steps;
  state.recorded = 0;
  state.validation_ns = 0;
  if (state.origin_ns == 0) state.origin_ns = ptx::nanoseconds();
}

}  // namespace

void launch_begin_chunk(const MemberTable& members, int steps, cudaStream_t stream) {
  launch(begin_chunk_kernel, {dim3(ceil_div(members.count, kThreads)), kThreads, stream}, members, steps);
}

}  // namespace mlptrain
