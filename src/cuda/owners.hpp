// Move-only owners of CUDA's resources. Their destructors never throw: after a fault there is nothing left to free.
#pragma once

#include <cuda_runtime.h>

#include <cstddef>
#include <functional>
#include <memory>
#include <span>
#include <string_view>
#include <type_traits>
#include <vector>

#include "cuda/cards.hpp"
#include "cuda/error.hpp"

namespace mlptrain {

template <auto Release>
struct Releaser {
  template <class Handle>
  void operator()(Handle handle) const {
    Release(handle);
  }
};

template <class Handle, auto Release>
using Owner = std::unique_ptr<std::remove_pointer_t<Handle>, Releaser<Release>>;

using Stream = Owner<cudaStream_t, cudaStreamDestroy>;
using Event = Owner<cudaEvent_t, cudaEventDestroy>;
using Graph = Owner<cudaGraphExec_t, cudaGraphExecDestroy>;

// Makes the card current in this thread. It must come before any other CUDA call there, or that call would make a
// context on card 0.
void use_gpu(const Gpu& gpu);

Stream make_stream();
Event make_event();  // Waiting for it sleeps.

// What `enqueue` submits to the stream, as a graph that is ready to launch.
Graph capture(cudaStream_t stream, const std::function<void()>& enqueue);

// Gets its memory from a MemoryPlan, zeroed. One of no elements stays null.
template <class T>
class DeviceBuffer {
 public:
  [[nodiscard]] T* get() const { return static_cast<T*>(memory_.get()); }

 private:
  friend class MemoryPlan;
  Owner<void*, cudaFree> memory_;
};

// Collects what a job needs, so that one that will not fit is refused, with the whole sum, before it takes anything.
class MemoryPlan {
 public:
  // The buffer must not move before allocate.
  template <class T>
  void add(DeviceBuffer<T>& buffer, std::size_t count) {
    if (count > 0) entries_.push_back({&buffer.memory_, count * sizeof(T)});
  }

  // Counts memory that a library will allocate by itself.
  void reserve(std::size_t bytes) { reserved_bytes_ += bytes; }

  // Returns the bytes taken. Throws DeviceError; `purpose` and `held_bytes` are for its message.
  std::size_t allocate(const Gpu& gpu, std::string_view purpose, std::size_t held_bytes, cudaStream_t stream) const;

 private:
  struct Entry {
    Owner<void*, cudaFree>* memory;
    std::size_t bytes;
  };
  std::vector<Entry> entries_;
  std::size_t reserved_bytes_ = 0;
};

// Host memory that the card can write while the host sleeps.
using PinnedMemory = Owner<void*, cudaFreeHost>;
PinnedMemory make_pinned(std::size_t bytes);

// Returns once the copy is done.
void copy_and_wait(void* to, const void* from, std::size_t bytes, cudaMemcpyKind direction, cudaStream_t stream);

template <class T>
void to_device(T* to, std::span<const std::type_identity_t<T>> from, cudaStream_t stream) {
  copy_and_wait(to, from.data(), from.size_bytes(), cudaMemcpyHostToDevice, stream);
}

template <class T>
void to_host(std::span<std::type_identity_t<T>> to, const T* from, cudaStream_t stream) {
  copy_and_wait(to.data(), from, to.size_bytes(), cudaMemcpyDeviceToHost, stream);
}

}  // namespace mlptrain
