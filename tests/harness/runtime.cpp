// The CUDA runtime over harness::machine. Work runs as it is submitted, unless its stream is recording a graph.
#include <cuda_runtime.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
#include <utility>

#include "harness/machine.hpp"
#include "ptx.cuh"

struct Recording {
  std::vector<std::function<void()>> nodes;
};
struct Stream {
  Recording* recording = nullptr;
};
struct Event {
  std::uint64_t nanoseconds = 0;
};

using harness::machine;

namespace {

constexpr std::size_t kContextBytes = 300 * harness::kMiB;

std::map<void*, std::size_t> allocated_bytes;
std::map<const void*, std::size_t> shared_opt_in;

harness::Card& card() { return machine.cards.at(machine.current_card); }

// Like most of CUDA's calls, makes a context on the current card if there is none.
template <class Action>
cudaError_t with_context(Action action) {
  if (!card().has_context) {
    if (card().mode == harness::ComputeMode::kProhibited ||
        (card().mode == harness::ComputeMode::kExclusive && card().runs_another_process)) {
      return cudaErrorDevicesUnavailable;
    }
    if (card().free_bytes < kContextBytes) return cudaErrorMemoryAllocation;
    card().free_bytes -= kContextBytes;
    card().has_context = true;
  }
  if (machine.failed) return machine.fails_by_watchdog ? cudaErrorLaunchTimeout : cudaErrorLaunchFailure;
  action();
  return cudaSuccess;
}

template <class T>
cudaError_t destroy(T* object) {
  delete object;
  return cudaSuccess;
}

void* undefined_memory(std::size_t bytes) { return std::memset(std::malloc(bytes), harness::kUndefinedByte, bytes); }

}  // namespace

// Fibers switch stacks behind the sanitizer's back, which this one check cannot follow.
extern "C" [[gnu::visibility("default")]] const char*
__asan_default_options() {  // NOLINT(bugprone-reserved-identifier)
  return "detect_stack_use_after_return=0";
}

const char* harness::built_code() { return machine.built_code; }
const char* harness::nvcc_version() { return machine.nvcc_version; }

cudaError_t harness::submit(cudaStream_t stream, const std::function<void()>& work) {
  return with_context([&] { stream->recording != nullptr ? stream->recording->nodes.push_back(work) : work(); });
}

cudaError_t harness::launch(const cudaLaunchConfig_t& config, const void* kernel, const std::function<void()>& thread) {
  const Grid grid = {config.gridDim, static_cast<int>(config.blockDim.x), config.dynamicSmemBytes, config.numAttrs > 0,
                     machine.holds_back_a_block};
  if (grid.blocks.x == 0 || grid.blocks.y == 0 || grid.blocks.z == 0 ||
      std::max(grid.blocks.y, grid.blocks.z) > 65535 || grid.threads > 1024 ||
      grid.shared_bytes > std::max<std::size_t>(48 * 1024, shared_opt_in[kernel])) {
    return cudaErrorInvalidValue;
  }
  if (grid.cooperative &&
      (machine.refuses_cooperative_launch || std::cmp_greater(grid.blocks.x * grid.blocks.y, card().multiprocessors))) {
    return cudaErrorCooperativeLaunchTooLarge;
  }
  return submit(config.stream, [grid, thread] {
    machine.failed = machine.failed || ++machine.counts.launches == machine.failing_launch;
    machine.failed = machine.failed || !run_grid(grid, thread);
  });
}

const char* cudaGetErrorName(cudaError_t error) { return error == cudaErrorLaunchFailure ? "launch failure" : "error"; }
const char* cudaGetErrorString(cudaError_t error) { return cudaGetErrorName(error); }
cudaError_t cudaGetLastError() { return cudaSuccess; }

cudaError_t cudaDriverGetVersion(int* version) {
  *version = machine.driver_is_stub ? 0 : machine.driver_version;
  return cudaSuccess;
}

cudaError_t cudaGetDeviceCount(int* count) {
  if (machine.driver_is_stub) return cudaErrorStubLibrary;
  if (machine.driver_version / 1000 < CUDART_VERSION / 1000) return cudaErrorInsufficientDriver;
  *count = static_cast<int>(machine.cards.size());
  return *count == 0 ? cudaErrorNoDevice : cudaSuccess;
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int index) {
  const harness::Card& c = machine.cards.at(index);
  *properties = {"Host Harness",    c.architecture / 10, c.architecture % 10,
                 c.multiprocessors, c.shared_bytes,      8192 * harness::kMiB};
  return cudaSuccess;
}

cudaError_t cudaDeviceGetPCIBusId(char* text, int size, int index) {
  std::snprintf(text, size, "0000:%02d:00.0", index);
  return cudaSuccess;
}

cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr /*compute_mode*/, int index) {
  *value = static_cast<int>(machine.cards.at(index).mode);
  return cudaSuccess;
}

cudaError_t cudaSetDevice(int index) {
  machine.current_card = index;
  const cudaError_t status = cudaSetDeviceFlags(0);
  return machine.failed ? cudaSuccess : status;
}

cudaError_t cudaSetDeviceFlags(unsigned /*flags*/) {
  return with_context([] {});
}

cudaError_t cudaFuncSetAttribute(const void* kernel, int /*attribute*/, int shared_bytes) {
  if (std::cmp_greater(shared_bytes, card().shared_bytes)) return cudaErrorInvalidValue;
  return with_context([&] { shared_opt_in[kernel] = shared_bytes; });
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, const void* /*kernel*/, int /*threads*/,
                                                          std::size_t /*shared_bytes*/) {
  return with_context([&] { *blocks = 1; });
}

cudaError_t cudaMemGetInfo(std::size_t* free, std::size_t* total) {
  return with_context([&] { *free = *total = card().free_bytes; });
}

cudaError_t cudaMalloc(void** memory, std::size_t bytes) {
  if (bytes > card().free_bytes) return cudaErrorMemoryAllocation;
  return with_context([&] {
    *memory = undefined_memory(bytes);
    card().free_bytes -= allocated_bytes[*memory] = bytes;
    ++machine.counts.allocations;
  });
}

cudaError_t cudaFree(void* memory) {
  card().free_bytes += allocated_bytes.extract(memory).mapped();
  return cudaFreeHost(memory);
}

cudaError_t cudaHostAlloc(void** memory, std::size_t bytes, unsigned /*flags*/) {
  ++machine.counts.allocations;
  return with_context([&] { *memory = undefined_memory(bytes); });
}

cudaError_t cudaFreeHost(void* memory) {
  std::free(memory);
  return cudaSuccess;
}

cudaError_t cudaMemsetAsync(void* to, int value, std::size_t bytes, cudaStream_t stream) {
  return harness::submit(stream, [=] { std::memset(to, value, bytes); });
}

cudaError_t cudaMemcpyAsync(void* to, const void* from, std::size_t bytes, cudaMemcpyKind kind, cudaStream_t stream) {
  return harness::submit(stream, [=] {
    std::memcpy(to, from, bytes);
    (kind == cudaMemcpyHostToDevice ? machine.counts.bytes_to_card : machine.counts.bytes_from_card) += bytes;
  });
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned /*flags*/) {
  return with_context([&] { *stream = new Stream; });
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned /*flags*/) {
  return with_context([&] { *event = new Event; });
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) { return destroy(stream); }
cudaError_t cudaEventDestroy(cudaEvent_t event) { return destroy(event); }
cudaError_t cudaGraphDestroy(cudaGraph_t graph) { return destroy(graph); }
cudaError_t cudaGraphExecDestroy(cudaGraphExec_t executable) { return destroy(executable); }

cudaError_t cudaStreamSynchronize(cudaStream_t /*stream*/) {
  return with_context([] { ++machine.counts.waits; });
}

cudaError_t cudaEventSynchronize(cudaEvent_t /*event*/) { return cudaStreamSynchronize(nullptr); }

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  return harness::submit(stream, [=] { event->nanoseconds = mlptrain::ptx::nanoseconds(); });
}

cudaError_t cudaEventElapsedTime(float* milliseconds, cudaEvent_t start, cudaEvent_t end) {
  return with_context([&] { *milliseconds = 1e-6F * static_cast<float>(end->nanoseconds - start->nanoseconds); });
}

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, int /*mode*/) {
  return with_context([&] { stream->recording = new Recording; });
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* graph) {
  *graph = std::exchange(stream->recording, nullptr);
  return cudaSuccess;
}

cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t* executable, cudaGraph_t graph, unsigned /*flags*/) {
  return with_context([&] { *executable = new Recording(*graph); });
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t executable, cudaStream_t stream) {
  ++machine.counts.graph_launches;
  machine.counts.graph_streams.push_back(stream);
  return harness::submit(stream, [=] {
    for (const auto& node : executable->nodes) node();
  });
}
