#include "cuda/owners.hpp"

#include <fmt/core.h>

#include "core/host_device.hpp"
#include "core/setting.hpp"
#include "mlptrain/error.hpp"

namespace mlptrain {

void use_gpu(const Gpu& gpu) {
  const cudaError_t status = cudaSetDevice(gpu.index);
  if (status == cudaSuccess) return;
  if (status == cudaErrorMemoryAllocation) throw_gpu_full(gpu, "a CUDA context", kContextBytes, 0);
  const bool refused = status == cudaErrorDevicesUnavailable && gpu.is_exclusive;
  throw DeviceError(fmt::format(
      "cannot use {}: {}; choose another card, or use {}", gpu.describe(),
      refused ? "its compute mode allows one process at a time, and another has it" : cudaGetErrorString(status),
      setting("device", "cpu")));
}

Stream make_stream() {
  cudaStream_t stream = nullptr;
  check_cuda(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "making a stream");
  return Stream(stream);
}

Event make_event() {
  cudaEvent_t event = nullptr;
  check_cuda(cudaEventCreateWithFlags(&event, cudaEventBlockingSync), "making an event");
  return Event(event);
}

Graph capture(cudaStream_t stream, const std::function<void()>& enqueue) {
  // Thread-local, so that a thread that drives another card may go on allocating.
  check_cuda(cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal), "recording a graph");
  cudaGraph_t graph = nullptr;
  try {
    enqueue();
  } catch (...) {
    if (cudaStreamEndCapture(stream, &graph) == cudaSuccess) cudaGraphDestroy(graph);
    throw;
  }
  check_cuda(cudaStreamEndCapture(stream, &graph), "recording a graph");
  const Owner<cudaGraph_t, cudaGraphDestroy> recorded(graph);
  cudaGraphExec_t executable = nullptr;
  check_cuda(cudaGraphInstantiateWithFlags(&executable, graph, 0), "preparing a graph");
  return Graph(executable);
}

std::size_t MemoryPlan::allocate(const Gpu& gpu, std::string_view purpose, std::size_t held_bytes,
                                 cudaStream_t stream) const {
  std::size_t needed = reserved_bytes_;
  for (const Entry& entry : entries_) needed += entry.bytes;
  std::size_t free = 0;
  std::size_t total = 0;
  check_cuda(cudaMemGetInfo(&free, &total), "reading its free memory");
  if (needed > free) throw_gpu_full(gpu, purpose, needed, held_bytes);

  for (const Entry& entry : entries_) {
    void* memory = nullptr;
    const cudaError_t status = cudaMalloc(&memory, entry.bytes);
    if (status == cudaErrorMemoryAllocation) {  // Another process was quicker, or the free memory is in pieces.
      cudaGetLastError();
      for (const Entry& taken : entries_) taken.memory->reset();
      throw_gpu_full(gpu, purpose, needed, held_bytes);
    }
    check_cuda(status, "allocating memory");
    entry.memory->reset(memory);
    check_cuda(cudaMemsetAsync(memory, 0, entry.bytes, stream), "clearing memory");
  }
  return needed;
}

PinnedMemory make_pinned(std::size_t bytes) {
  void* memory = nullptr;
  const cudaError_t status = cudaHostAlloc(&memory, bytes, cudaHostAllocDefault);
  if (status == cudaErrorMemoryAllocation) {
    throw Error(fmt::format("not enough host memory (RAM, not the GPU's) to lock {} KiB for results",
                            ceil_div<std::size_t>(bytes, 1024)));
  }
  check_cuda(status, "locking host memory");
  return PinnedMemory(memory);
}

void copy_and_wait(void* to, const void* from, std::size_t bytes, cudaMemcpyKind direction, cudaStream_t stream) {
  if (bytes == 0) return;
  check_cuda(cudaMemcpyAsync(to, from, bytes, direction, stream), "copying");
  check_cuda(cudaStreamSynchronize(stream), "copying");
}

}  // namespace mlptrain
