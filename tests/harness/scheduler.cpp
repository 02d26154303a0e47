#include "harness/scheduler.hpp"

#include <algorithm>
#include <boost/context/fiber.hpp>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <memory>
#include <numeric>
#include <random>
#include <span>
#include <vector>

namespace harness {
namespace {

namespace context = boost::context;

enum class State { kReady, kAtWarpOperation, kAtBarrier, kPolling, kDone };

struct Thread {
  context::fiber fiber;
  State state = State::kDone;
  void (*operation)(void* const*) = nullptr;
  void* argument = nullptr;
};

struct Block {
  dim3 index;
  std::vector<Thread*> threads;
  std::unique_ptr<void, decltype(&std::free)> shared{nullptr, std::free};
};

const std::function<void()>* kernel = nullptr;
Block* current_block = nullptr;
Thread* current_thread = nullptr;
context::fiber scheduler;
std::minstd_rand shuffler(1);  // NOLINT(bugprone-random-generator-seed): a failure must repeat.

[[noreturn]] void fail(const char* what) {
  std::fprintf(stderr, "harness: %s in block %u\n", what, current_block->index.x);
  std::abort();
}

void suspend(State state) {
  current_thread->state = state;
  scheduler = std::move(scheduler).resume();
}

// Fibers serve launch after launch, and are never destroyed: that would unwind them.
Thread& pooled_thread(std::size_t number) {
  static auto& pool = *new std::deque<Thread>;
  while (pool.size() <= number) {
    pool.emplace_back().fiber = context::fiber([](context::fiber&& caller) -> context::fiber {
      scheduler = std::move(caller);
      for (;;) {
        (*kernel)();
        suspend(State::kDone);
      }
    });
  }
  return pool[number];
}

// Until every lane is at a barrier, polling or done.
void run_warp(Block& block, int warp) {
  const std::span lanes = std::span(block.threads).subspan(32 * warp, 32);
  for (;;) {
    const unsigned flip = shuffler() % 32;
    void* arguments[32];
    int waiting = 0;
    for (unsigned i = 0; i < 32; ++i) {
      Thread& thread = *lanes[i ^ flip];
      if (thread.state == State::kReady || thread.state == State::kPolling) {
        threadIdx.x = 32 * warp + (i ^ flip);
        current_thread = &thread;
        thread.fiber = std::move(thread.fiber).resume();
      }
      arguments[i ^ flip] = thread.argument;
      if (thread.state == State::kAtWarpOperation && thread.operation == lanes[flip]->operation) ++waiting;
    }
    if (waiting == 0) return;
    if (waiting < 32) fail("the lanes of a warp do not all reach the same warp-wide operation");
    lanes[0]->operation(arguments);
    for (Thread* thread : lanes) thread->state = State::kReady;
  }
}

// Until it is done (true), or must wait for another block.
bool run_block(Block& block) {
  current_block = &block;
  blockIdx = block.index;
  std::vector<int> warps(block.threads.size() / 32);
  std::iota(warps.begin(), warps.end(), 0);
  const auto any = [&](State state) {
    return std::ranges::any_of(block.threads, [&](const Thread* thread) { return thread->state == state; });
  };
  for (;;) {
    std::shuffle(warps.begin(), warps.end(), shuffler);
    for (const int warp : warps) run_warp(block, warp);
    if (any(State::kAtWarpOperation)) fail("a warp-wide operation waits for lanes that will not come");
    if (any(State::kPolling)) return false;
    if (!any(State::kAtBarrier)) return true;
    if (any(State::kDone)) fail("some threads have left while others wait at a barrier");
    for (Thread* thread : block.threads) thread->state = State::kReady;
  }
}

Block make_block(const Grid& grid, unsigned number, std::size_t place) {
  Block block{dim3(number % grid.blocks.x, number / grid.blocks.x), {}};
  for (int i = 0; i < grid.threads; ++i) {
    block.threads.push_back(&pooled_thread(place * grid.threads + i));
    block.threads.back()->state = State::kReady;
  }
  if (grid.shared_bytes > 0) {
    block.shared.reset(std::aligned_alloc(16, grid.shared_bytes));
    std::memset(block.shared.get(), kUndefinedByte, grid.shared_bytes);
  }
  return block;
}

}  // namespace

void run_grid(const Grid& grid, const std::function<void()>& thread) {
  constexpr int kMostTurns = 1'000'000;  // A chunk has some 16,000 grid barriers at most, and each takes a few turns.
  kernel = &thread;
  gridDim = grid.blocks;
  std::vector<unsigned> waiting(grid.blocks.x * grid.blocks.y);
  std::iota(waiting.begin(), waiting.end(), 0);
  std::shuffle(waiting.begin(), waiting.end(), shuffler);
  while (!waiting.empty()) {
    std::vector<Block> resident;
    do {
      resident.push_back(make_block(grid, waiting.back(), resident.size()));
      waiting.pop_back();
    } while (grid.cooperative && !waiting.empty());
    for (int turn = 0; !resident.empty(); ++turn) {
      const auto block = resident.begin() + shuffler() % resident.size();
      if (turn == kMostTurns) fail("deadlock");
      if (run_block(*block)) resident.erase(block);
    }
  }
}

void* dynamic_shared() { return current_block->shared.get(); }
void block_barrier() { suspend(State::kAtBarrier); }
void let_other_blocks_run() { suspend(State::kPolling); }

void warp_operation(void (*run)(void* const*), void* argument) {
  current_thread->operation = run;
  current_thread->argument = argument;
  suspend(State::kAtWarpOperation);
}

}  // namespace harness
