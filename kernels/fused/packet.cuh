// How blocks exchange weights, gradients and losses without a grid barrier.
//
// A packet is written and read as one 16-byte unit, and its lowest bit is a tag that flips with every step. A reader
// loads the packet until it has the tag that it expects, so the data is its own flag and needs no fence. One bit is
// enough, because nothing is overwritten before it has been read: a worker writes the gradient of step t + 1 only once
// it holds all the weights of that step, and those were made from every worker's gradient of step t.
#pragma once

#include "common/math.cuh"
#include "fused/fused.hpp"
#include "ptx.cuh"

namespace mlptrain::fused {

inline constexpr std::uint32_t kFirstTag = 1;  // A chunk begins with all packets cleared.

// One member's packets.
struct Exchange {
  uint4* weights;
  uint4* partials;  // [worker, Layout::stride]
  uint4* losses;    // [round % kLossRing, most_workers]
};

__device__ __forceinline__ Exchange exchange_of(const Arguments& arguments, int member, int stride) {
  uint4* first = arguments.packets + member * arguments.member_packets;
  return {first, first + stride, first + (1 + arguments.most_workers) * stride};
}

// Where the workers' losses of a round go, and the tag that they carry.
struct LossRow {
  uint4* packets;
  std::uint32_t tag;
};

__device__ __forceinline__ LossRow loss_row(const Arguments& arguments, const Exchange& exchange, unsigned round) {
  return {exchange.losses + round % kLossRing * arguments.most_workers, (round / kLossRing & 1) ^ kFirstTag};
}

__device__ __forceinline__ void send_if(bool condition, uint4* to, const uint4& words, std::uint32_t tag) {
  ptx::store_relaxed_if(condition, to, {(words.x & ~1U) | tag, words.y, words.z, words.w});
}

__device__ __forceinline__ void send(uint4* to, const uint4& words, std::uint32_t tag) {
  send_if(true, to, words, tag);
}

// Rounds to 24 - Bits significant bits. The number that gives its lowest bit to the tag is rounded with this first,
// since cutting the bit off would bias it.
template <int Bits>
__device__ __forceinline__ float drop_bits(float value) {
  constexpr float kShift = 1 << Bits;
  return fmaf(value, -kShift, fmaf(value, kShift, value));
}

// Eight values of a matrix's gradient, in bf16, which needs no scaling to stay in range.
__device__ __forceinline__ uint4 matrix_gradient_words(const float* v) {
  return {ptx::pack_bf16(drop_bits<17>(v[0]), v[1]), ptx::pack_bf16(v[2], v[3]), ptx::pack_bf16(v[4], v[5]),
          ptx::pack_bf16(v[6], v[7])};
}

__device__ __forceinline__ uint4 fp32_words(float x, float y, float z, float w) {
  return {__float_as_uint(x), __float_as_uint(y), __float_as_uint(z), __float_as_uint(w)};
}

// Whole warps call, each lane with the two slots of one word, so that four lanes in a row make up the packet at `to`.
__device__ __forceinline__ void send_weights(uint4* to, bool valid, bool fp32, const float2& slots, std::uint32_t tag) {
  const bool tagged = threadIdx.x % kPacketWords == 0;
  const std::uint32_t pair = ptx::pack_fp16(tagged ? drop_bits<14>(slots.x) : slots.x, slots.y);
  const std::uint32_t bits = fp32 ? __float_as_uint(slots.x) : pair;
  const uint4 words = {bits, __shfl_xor_sync(kAllLanes, bits, 1), __shfl_xor_sync(kAllLanes, bits, 2),
                       __shfl_xor_sync(kAllLanes, bits, 3)};
  send_if(valid && tagged, to, words, tag);
}

// Bounds a wait by its number of polls. A clock would not do: it also runs while the card is given to another process
// or stopped by a debugger.
class PollLimit {
 public:
  __device__ __forceinline__ explicit PollLimit(const Arguments& arguments) : arguments_(arguments) {}

  __device__ __forceinline__ void count() {
    if (++polls_ > arguments_.max_polls) ptx::flag_and_trap(arguments_.timed_out);
  }

 private:
  const Arguments& arguments_;
  std::uint32_t polls_ = 0;
};

// One thread's packets on their way in. All are loaded before any is looked at, and again if any is stale: that is
// faster than reloading only the stale ones. A packet that is never loaded reads as zeros.
template <int Count>
class Inbox {
 public:
  __device__ __forceinline__ explicit Inbox(std::uint32_t tag) : tag_(tag) {
#pragma unroll
    for (uint4& packet : packets_) packet = {tag, 0, 0, 0};
  }

  // Loads the first `count`, packet i from address(i).
  template <class Address>
  __device__ __forceinline__ void load(Address address, int count = Count) {
#pragma unroll
    for (int i = 0; i < Count; ++i) {
      if (i < count) packets_[i] = ptx::load_relaxed(address(i));
    }
  }

  [[nodiscard]] __device__ __forceinline__ bool complete() const {
    std::uint32_t wrong = 0;
#pragma unroll
    for (const uint4& packet : packets_) wrong |= packet.x ^ tag_;
    return (ptx::opaque(static_cast<int>(wrong)) & 1) == 0;
  }

  // Lanes may leave this at different times, so a __syncwarp must come before the next warp-wide instruction.
  template <class Address>
  __device__ __forceinline__ void receive(const Arguments& arguments, Address address, int count = Count) {
    PollLimit limit(arguments);
    for (;; limit.count()) {
      load(address, count);
      if (complete()) return;
    }
  }

  // A packet without its tag, so that no result depends on where a chunk began.
  [[nodiscard]] __device__ __forceinline__ uint4 operator[](int i) const {
    return {packets_[i].x & ~1U, packets_[i].y, packets_[i].z, packets_[i].w};
  }

 private:
  uint4 packets_[Count];
  std::uint32_t tag_;
};

// Calls add(packet) for `count` packets that lie Stride apart, in order, and then perhaps for some of zeros. The time
// goes in waiting for L2, so Batch of them are on their way at once. Polling with all of those would take bandwidth
// from the writers; with poll_one_first, only the last is polled until it has arrived.
template <int Batch, int Stride, class Add>
__device__ __forceinline__ void receive_each(const Arguments& arguments, const uint4* first, int count,
                                             std::uint32_t tag, bool poll_one_first, Add add) {
  first = ptx::opaque(first);
  if (poll_one_first && count > 1) Inbox<1>(tag).receive(arguments, [&](int) { return first + (count - 1) * Stride; });
#pragma unroll 1
  for (; count > 0; count -= Batch, first += Batch * Stride) {
    Inbox<Batch> inbox(tag);
    inbox.receive(arguments, [&](int i) { return first + i * Stride; }, count);
#pragma unroll
    for (int i = 0; i < Batch; ++i) add(inbox[i]);
  }
}

}  // namespace mlptrain::fused
