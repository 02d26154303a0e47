#include <array>

#include "cuda/launch.hpp"
#include "fused/fused.hpp"
#include "fused/pass.cuh"
#include "fused/settle.cuh"
#include "fused/team_barrier.cuh"

// The host never chooses this engine for a card without fp16 m16n8k16 products; there the kernels only have to compile.
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ < 800
#define MLPTRAIN_FROM_SM80(statement) __trap()
#else
#define MLPTRAIN_FROM_SM80(statement) statement
#endif

namespace mlptrain::fused {
namespace {

// Trains each member until its chunk ends, it stops or it diverges.
// Mapping:  a team of blocks a member. In a pass its first blocks share out the 32-row slabs; in a settlement all its
//           blocks share out the parameters. With many members a team is one block, and needs no grid barrier.
// Barriers: (A) every worker has published its gradient and error, and has read the weights that will now change;
//           (B) the new weights are published, and the gradients and errors have been read and may be overwritten.
template <class G>
__device__ __forceinline__ void run_rounds(const Arguments& arguments) {
  Shared<G>& shared = *static_cast<Shared<G>*>(ptx::dynamic_shared());
  const int member = member_index();

  const Part part = arguments.part;
  if (threadIdx.x == 0) {
    shared.plan = arguments.members.plans[member];
    shared.state = (part == Part::kOneSettlement ? arguments.handover : arguments.members.chunk_states)[member];
    for (int ahead = 0; ahead < 2; ++ahead) {
      const std::int64_t epoch = shared.state.cursor.epoch + ahead;
      shared.orders[epoch & 1] = epoch_order(shared.plan.recipe, epoch);
    }
    if (part == Part::kOnePass && team_rank() == 0) arguments.handover[member] = shared.state;
  }
  __syncthreads();

  const Recipe& recipe = shared.plan.recipe;
  if (!has_work(recipe, shared.state)) return;

  // A turn of the loop settles the last pass, if there was one, and makes the next.
  TeamBarrier barrier(arguments.barriers + member * kBarrierWords, team_size());
  Pass pass = pass_at(recipe, shared.state.cursor, arguments);
#pragma unroll 1  // Or the first turn is peeled off, which doubles the code.
  for (bool unsettled = part == Part::kOneSettlement;; unsettled = true) {
    const Cursor coming = unsettled ? foresee(recipe, shared.state.cursor) : shared.state.cursor;
    const Pass next = pass_at(recipe, coming, arguments);
    Feed<G> feed;
    if (part != Part::kOneSettlement) feed.look_ahead(shared, coming, next);
    if (unsettled) {
      const Update update = {arguments.members.parameters_of(member), adam_step(recipe, shared.state.cursor.step),
                             gradient_scale(recipe, shared.state.cursor)};
      barrier.wait();  // (A)
      settle(shared, arguments, pass, update);
      if (part == Part::kOneSettlement) return;
      barrier.arrive();  // (B)
      if (!has_work(recipe, shared.state)) return;
    }

    pass = next;
    const bool worker = team_rank() < pass.workers;
    if (worker) {
      clear_shared_sums(shared, arguments.data.outputs);
      feed.stage_first(shared, arguments.data, pass);
    }
    barrier.wait();  // (B)
    if (worker) run_pass(shared, arguments, pass, feed);
    if (part == Part::kOnePass) return;
    barrier.arrive();  // (A)
  }
}

template <class G>
__global__ void __launch_bounds__(G::kThreads, 1)
    fused_kernel([[maybe_unused]] const __grid_constant__ Arguments arguments) {
  MLPTRAIN_FROM_SM80(run_rounds<G>(arguments));
}

constexpr int kPackThreads = 256;

// A thread a quad; the matrices are a whole number of blocks.
__global__ void pack_kernel([[maybe_unused]] const float* weights, [[maybe_unused]] std::uint32_t* packed) {
  [[maybe_unused]] const int quad = blockIdx.x * kPackThreads + threadIdx.x;
  MLPTRAIN_FROM_SM80(pack_quad(packed, quad, as_float4(weights)[quad]));
}

template <int Inputs, int Hidden1, int Hidden2>
Kernel compiled() {
  using G = Geometry<Inputs, Hidden1, Hidden2>;
  static_assert(G::layout().matrix_slots() % (4 * kPackThreads) == 0);
  static_assert(Inputs > 64 || sizeof(Shared<G>) <= 99 * 1024, "up to 64 inputs must fit a block on sm_86");
  return {G::layout(), G::kThreads, sizeof(Shared<G>), fused_kernel<G>};
}

}  // namespace

std::span<const Kernel> kernels() {
  static const std::array all = {compiled<32, 32, 32>(),   compiled<64, 32, 32>(),   compiled<32, 64, 64>(),
                                 compiled<64, 64, 64>(),   compiled<32, 128, 64>(),  compiled<64, 128, 64>(),
                                 compiled<32, 128, 128>(), compiled<128, 128, 64>(), compiled<64, 128, 128>(),
                                 compiled<128, 128, 128>()};
  return all;
}

void launch_pack(const float* weights, std::uint32_t* packed, int matrix_slots, cudaStream_t stream) {
  launch(pack_kernel, {dim3(matrix_slots / (4 * kPackThreads)), kPackThreads, stream}, weights, packed);
}

}  // namespace mlptrain::fused
