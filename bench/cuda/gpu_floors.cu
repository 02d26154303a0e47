// What no step of the fused engine can beat on this card, built from the engine's own parts: the rate of its
// tensor-core instruction, its grid barrier, and the exchange of the default model's partial gradients.
//
//   gpu_floors [DEVICE [ROUNDS]]
#include <algorithm>

#include "common/update.cuh"
#include "cuda/launch.hpp"
#include "fused/fused.hpp"
#include "fused/team_barrier.cuh"
#include "fused/tile.cuh"
#include "mlptrain/error.hpp"
#include "timing.hpp"

namespace mlptrain {
namespace {

constexpr int kThreads = 256;
constexpr int kChains = 8;  // Independent sums a warp, enough to cover the instruction's latency.
constexpr int kQuads = fused::Layout{32, 128, 128}.slots(1) / 4;
constexpr int kLanes = 64;

__global__ void products_kernel([[maybe_unused]] int rounds, [[maybe_unused]] float* sink) {
#if __CUDA_ARCH__ >= 800
  const std::uint32_t bits = 0x2c002c00U + threadIdx.x * 0x00030005U;  // Not zeros, which draw less power.
  const fused::Fragment a = {{bits, bits ^ 0x8000U, bits + 1, bits + 2}};
  const fused::RightFragment b = {{bits + 3, bits, bits ^ 0x80000000U, bits + 4}};
  fused::Accumulator sums[kChains] = {};
  for (int round = 0; round < rounds; ++round) {
#pragma unroll
    for (fused::Accumulator& sum : sums) fused::multiply_add(sum, a, b);
  }
  float total = 0;
#pragma unroll
  for (const fused::Accumulator& sum : sums) total += sum.values[0] + sum.values[4];
  sink[blockIdx.x * kThreads + threadIdx.x] = total;
#endif
}

__global__ void barrier_kernel(int rounds, std::uint32_t* counter) {
  fused::TeamBarrier barrier(counter, gridDim.x);
  for (int round = 0; round < rounds; ++round) {
    barrier.arrive();
    barrier.wait();
  }
}

// Each worker writes a whole gradient; after a barrier each block sums its slice of them all; a second barrier follows.
__global__ void exchange_kernel(int rounds, std::uint32_t* counter, int workers, float4* partials, float* sink) {
  fused::TeamBarrier barrier(counter, gridDim.x);
  float4 sum = {1, 2, 3, 4};
  for (int round = 0; round < rounds; ++round) {
    for (int quad = threadIdx.x; static_cast<int>(blockIdx.x) < workers && quad < kQuads; quad += kThreads) {
      partials[blockIdx.x * kQuads + quad] = {sum.x / 64, sum.y / 64, sum.z / 64, sum.w / 64};
    }
    barrier.arrive();
    barrier.wait();
    for (int quad = blockIdx.x * kLanes + threadIdx.x % kLanes; quad < kQuads; quad += gridDim.x * kLanes) {
      add_to(sum,
             sum_partials(Partials<float4>{partials, kQuads, workers}, quad, threadIdx.x / kLanes, kThreads / kLanes));
    }
    sum = {1 / sum.x, 1 / sum.y, 1 / sum.z, 1 / sum.w};
    barrier.arrive();
    barrier.wait();
  }
  sink[blockIdx.x * kThreads + threadIdx.x] = sum.x + sum.y + sum.z + sum.w;
}

std::string measure(const Gpu& gpu, int rounds) {
  if (gpu.architecture < 80) throw DeviceError("the fused engine needs sm_80 or later");
  const int blocks = std::min(gpu.multiprocessors, ceil_div(kQuads, kLanes));
  const int workers = fused::worker_count(4000 / kSlabRows, blocks, 2);
  const Stream owner = make_stream();
  cudaStream_t stream = owner.get();
  DeviceBuffer<float> sink;
  DeviceBuffer<float4> partials;
  DeviceBuffer<std::uint32_t> counter;
  MemoryPlan plan;
  plan.add(sink, gpu.multiprocessors * kThreads);
  plan.add(partials, workers * kQuads);
  plan.add(counter, 1);
  plan.allocate(gpu, "the floors", kContextBytes, stream);

  const auto together = [&](auto kernel, auto... arguments) {
    const auto work = [&] {
      check_cuda(cudaMemsetAsync(counter.get(), 0, sizeof(std::uint32_t), stream), "timing");
      launch(kernel, {dim3(blocks), kThreads, stream, 0, true}, rounds, counter.get(), arguments...);
    };
    return timed_samples(stream, work, [&](double us) { return us / rounds; });
  };
  const double flops = 2.0 * 16 * 16 * 16 * kChains * rounds * kThreads / kWarpSize * gpu.multiprocessors;
  const std::string rate = timed_samples(
      stream, [&] { launch(products_kernel, {dim3(gpu.multiprocessors), kThreads, stream}, rounds, sink.get()); },
      [&](double us) { return flops / us / 1e6; });
  return R"({"fp16 mma.sync, TFLOP/s": )" + rate + R"(, "blocks": )" + std::to_string(blocks) +
         R"(, "grid barrier, µs": )" + together(barrier_kernel) +
         R"(, "write, barrier, read and barrier of the partial gradients, µs": )" +
         together(exchange_kernel, workers, partials.get(), sink.get()) + "}";
}

}  // namespace
}  // namespace mlptrain

int main(int argc, char** argv) {
  return mlptrain::print_measurement(argc > 1 ? argv[1] : "cuda", [&](const mlptrain::Gpu& gpu) {
    return mlptrain::measure(gpu, argc > 2 ? std::stoi(argv[2]) : 20000);
  });
}
