// What no step of the fused engine can beat on this card, built from the engine's own parts: the rate of mma.sync, and
// the exchange of the default model's gradients and weights with no arithmetic in between.
//
//   gpu_floors [DEVICE [ROUNDS]]
#include <algorithm>

#include "cuda/launch.hpp"
#include "fused/matrix.cuh"
#include "fused/packet.cuh"
#include "mlptrain/error.hpp"
#include "timing.hpp"

namespace mlptrain {
namespace {

constexpr int kThreads = 256;
constexpr int kChains = 8;  // Independent sums a warp, enough to cover the instruction's latency.
constexpr int kPackets = fused::Layout{32, 128, 128}.biases();  // W1 and W2.
constexpr int kStride = fused::Layout{32, 128, 128}.stride();
constexpr int kSlabs = 4000 / kSlabRows;

__global__ void products_kernel([[maybe_unused]] int rounds, [[maybe_unused]] float* sink) {
#if __CUDA_ARCH__ >= 800
  const std::uint32_t bits = 0x2c002c00U + threadIdx.x * 0x00030005U;  // Not zeros, which draw less power.
  const fused::Fragment a = {bits, bits ^ 0x8000U, bits + 1, bits + 2};
  const uint4 b = {bits + 3, bits, bits ^ 0x80000000U, bits + 4};
  float sums[kChains][8] = {};
  for (int round = 0; round < rounds; ++round) {
#pragma unroll
    for (float* sum : sums) fused::multiply_tile(sum, a, b);
  }
  float total = 0;
#pragma unroll
  for (const float* sum : sums) total += sum[0] + sum[4];
  sink[blockIdx.x * kThreads + threadIdx.x] = total;
#endif
}

// In each round a block publishes its slice of the weights, a worker reads them all and writes a whole gradient, and
// the block reads its slice of every gradient.
__global__ void __launch_bounds__(kThreads)
    exchange_kernel(int rounds, const __grid_constant__ fused::Arguments arguments) {
  const fused::Exchange exchange = fused::exchange_of(arguments, 0, kStride);
  const int thread = static_cast<int>(threadIdx.x);
  const int block = static_cast<int>(blockIdx.x);
  const int packet = block * arguments.slice_packets + thread % arguments.slice_packets;
  const int share = ceil_div(arguments.most_workers, kThreads / arguments.slice_packets);
  const int first_worker = thread / arguments.slice_packets * share;
  const int count = packet < kPackets ? smaller(share, arguments.most_workers - first_worker) : 0;
  uint4 carried = {};
  const auto carry = [&](const uint4& in) {
    carried = {carried.x ^ in.x, carried.y ^ in.y, carried.z ^ in.z, carried.w ^ in.w};
  };
  for (int round = 0; round < rounds; ++round) {
    const std::uint32_t tag = (round & 1) ^ fused::kFirstTag;
    if (first_worker == 0 && packet < kPackets) fused::send(exchange.weights + packet, carried, tag);
    if (block < arguments.most_workers) {
      constexpr int kEach = kPackets / kThreads;
      fused::receive_each<kEach, kThreads>(arguments, exchange.weights + thread, kEach, tag, false, carry);
      __syncthreads();
      for (int i = thread; i < kPackets; i += kThreads)
        fused::send(exchange.partials + block * kStride + i, carried, tag);
    }
    if (count > 0) {
      const uint4* first = exchange.partials + first_worker * kStride + packet;
      fused::receive_each<12, kStride>(arguments, first, count, tag, true, carry);
    }
    __syncthreads();
  }
}

std::string measure(const Gpu& gpu, int rounds) {
  if (gpu.architecture < 80) throw DeviceError("the fused engine needs sm_80 or later");
  const int blocks = std::max(gpu.multiprocessors, kPackets / kThreads);
  const Stream owner = make_stream();
  cudaStream_t stream = owner.get();
  const PinnedMemory timed_out = make_pinned(sizeof(std::uint32_t));
  fused::Arguments arguments{};
  arguments.most_workers = ceil_div(kSlabs, ceil_div(kSlabs, blocks));
  arguments.member_packets = std::size_t{kStride} * (1 + arguments.most_workers);
  arguments.slice_packets = ceil_div(kPackets, blocks);
  arguments.max_polls = 1U << 25;
  arguments.timed_out = static_cast<std::uint32_t*>(timed_out.get());
  DeviceBuffer<float> sink;
  DeviceBuffer<uint4> packets;
  MemoryPlan plan;
  plan.add(sink, gpu.multiprocessors * kThreads);
  plan.add(packets, arguments.member_packets);
  plan.allocate(gpu, "the floors", kContextBytes, stream);
  arguments.packets = packets.get();

  const double flops = 2.0 * 16 * 16 * 16 * kChains * rounds * kThreads / kWarpSize * gpu.multiprocessors;
  const std::string rate = timed_samples(
      stream, [&] { launch(products_kernel, {dim3(gpu.multiprocessors), kThreads, stream}, rounds, sink.get()); },
      [&](double us) { return flops / us / 1e6; });
  const std::string exchange = timed_samples(
      stream,
      [&] {
        check_cuda(cudaMemsetAsync(packets.get(), 0, arguments.member_packets * sizeof(uint4), stream), "timing");
        launch(exchange_kernel, {dim3(blocks), kThreads, stream, 0, true}, rounds, arguments);
      },
      [&](double us) { return us / rounds; });
  return R"({"fp16 mma.sync, TFLOP/s": )" + rate + R"(, "blocks": )" + std::to_string(blocks) +
         R"(, "exchange of gradients and weights as tagged packets, µs": )" + exchange + "}";
}

}  // namespace
}  // namespace mlptrain

int main(int argc, char** argv) {
  return mlptrain::print_measurement(argc > 1 ? argv[1] : "cuda", [&](const mlptrain::Gpu& gpu) {
    return mlptrain::measure(gpu, argc > 2 ? std::stoi(argv[2]) : 20000);
  });
}
