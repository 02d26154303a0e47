// Runs a grid on the host, a fiber for each thread. Blocks and warps go in a shuffled order, and each runs as far ahead
// as the barriers let it, so that a missing one shows.
#pragma once

#include <cstddef>
#include <functional>

struct dim3 {
  constexpr dim3(unsigned size_x = 1, unsigned size_y = 1, unsigned size_z = 1) : x(size_x), y(size_y), z(size_z) {}
  unsigned x, y, z;
};

inline dim3 threadIdx, blockIdx, gridDim;

namespace harness {

inline constexpr int kUndefinedByte = 0xff;  // Fills fresh memory: NaN as fp16, float and double, and -1 as an integer.

struct Grid {
  dim3 blocks;
  int threads;
  std::size_t shared_bytes;
  bool cooperative;
  bool holds_back_a_block;
};

// False if a thread trapped. Aborts on a deadlock, or where only some lanes of a warp reach a warp-wide operation.
bool run_grid(const Grid& grid, const std::function<void()>& thread);

// The rest is for kernels.
void* dynamic_shared();
int block_threads();
void barrier(int number, int threads, bool wait);
void let_others_run();
void trap();  // Never returns.

// Waits until all 32 lanes have called; `run` is then called once, with every lane's argument.
void warp_operation(void (*run)(void* const* lanes), void* argument);

template <class Lane>
void warp_operation(Lane& lane) {
  warp_operation([](void* const* lanes) { Lane::run(reinterpret_cast<Lane* const*>(lanes)); }, &lane);
}

}  // namespace harness
