#pragma once

#include <cstdint>

#include "ptx.cuh"

namespace mlptrain::fused {

// A barrier among co-resident blocks, in two halves so that work can be done while it is open. What any thread wrote
// before its block's arrive is visible to every thread after its block's wait. Both halves are block barriers too, and
// all threads must call them; a wait with no arrive before it is nothing more than that.
class TeamBarrier {
 public:
  // The counter starts at zero and only grows, by two rounds' arrivals a step: far from overflow in one chunk.
  __device__ __forceinline__ TeamBarrier(std::uint32_t* counter, int blocks) : counter_(counter), blocks_(blocks) {}

  __device__ __forceinline__ void arrive() {
    __syncthreads();
    if (blocks_ == 1) return;
    expected_ += blocks_;
    if (threadIdx.x == 0) ptx::increment_release(counter_);
  }

  __device__ __forceinline__ void wait() const {
    if (threadIdx.x == 0 && expected_ != 0) {
      while (ptx::load_acquire(counter_) < expected_) {
      }
    }
    __syncthreads();
  }

 private:
  std::uint32_t* counter_;
  std::uint32_t blocks_;
  std::uint32_t expected_ = 0;
};

}  // namespace mlptrain::fused
