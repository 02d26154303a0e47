// Stands in for the CUDA language and runtime, as far as mlptrain uses them, so that the host compiler can build the
// kernels and their engines unchanged.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <functional>

#include "harness/scheduler.hpp"

// NOLINTBEGIN(bugprone-reserved-identifier): the names are CUDA's.
#define __global__
#define __device__
#define __forceinline__ inline
#define __grid_constant__
#define __launch_bounds__(...)
#define __shared__ static  // Kernels that declare any are not cooperative, so their blocks run one after the other.
#define CUDART_VERSION 13010
#define MLPTRAIN_CUDA_CODE harness::built_code()  // A real build gets these two from CMake.
#define MLPTRAIN_NVCC_VERSION harness::nvcc_version()

struct alignas(16) float4 {
  float x, y, z, w;
};
struct alignas(16) uint4 {
  unsigned x, y, z, w;
};
struct alignas(8) float2 {
  float x, y;
};
struct alignas(8) uint2 {
  unsigned x, y;
};

inline void __syncthreads() { harness::barrier(0, harness::block_threads(), true); }
inline float __uint_as_float(unsigned bits) { return std::bit_cast<float>(bits); }
inline unsigned __float_as_uint(float value) { return std::bit_cast<unsigned>(value); }

inline void __syncwarp() {
  harness::warp_operation([](void* const* /*lanes*/) {}, nullptr);
}

template <class T>
T __shfl_sync(unsigned /*all_lanes*/, T value, int source) {
  struct Lane {
    T value;
    int source;
    T result;
    static void run(Lane* const* lanes) {
      for (int i = 0; i < 32; ++i) lanes[i]->result = lanes[lanes[i]->source]->value;
    }
  } lane{value, source, {}};
  harness::warp_operation(lane);
  return lane.result;
}

template <class T>
T __shfl_xor_sync(unsigned all_lanes, T value, int distance) {
  return __shfl_sync(all_lanes, value, static_cast<int>(threadIdx.x % 32) ^ distance);
}
// NOLINTEND(bugprone-reserved-identifier)

enum cudaError_t {
  cudaSuccess,
  cudaErrorInvalidValue,
  cudaErrorMemoryAllocation,
  cudaErrorInsufficientDriver,
  cudaErrorNoDevice,
  cudaErrorLaunchFailure,
  cudaErrorLaunchTimeout,
  cudaErrorCooperativeLaunchTooLarge,
  cudaErrorNotSupported,
  cudaErrorStubLibrary,
  cudaErrorDevicesUnavailable
};
enum cudaComputeMode { cudaComputeModeDefault, cudaComputeModeProhibited, cudaComputeModeExclusiveProcess };
enum cudaDeviceAttr { cudaDevAttrComputeMode };
enum cudaMemcpyKind { cudaMemcpyHostToDevice, cudaMemcpyDeviceToHost };
enum {
  cudaStreamNonBlocking,
  cudaEventBlockingSync,
  cudaHostAllocDefault,
  cudaDeviceScheduleBlockingSync,
  cudaStreamCaptureModeThreadLocal,
  cudaFuncAttributeMaxDynamicSharedMemorySize,
  cudaLaunchAttributeCooperative
};

using cudaStream_t = struct Stream*;
using cudaEvent_t = struct Event*;
using cudaGraph_t = struct Recording*;
using cudaGraphExec_t = cudaGraph_t;

struct cudaDeviceProp {
  const char* name;
  int major, minor, multiProcessorCount;
  std::size_t sharedMemPerBlockOptin, totalGlobalMem;
};

struct cudaLaunchAttribute {
  int id;
  struct {
    int cooperative;
  } val;
};

struct cudaLaunchConfig_t {
  dim3 gridDim, blockDim;
  std::size_t dynamicSmemBytes;
  cudaStream_t stream;
  cudaLaunchAttribute* attrs;
  unsigned numAttrs;
};

namespace harness {
const char* built_code();
const char* nvcc_version();
cudaError_t submit(cudaStream_t stream, const std::function<void()>& work);
cudaError_t launch(const cudaLaunchConfig_t& config, const void* kernel, const std::function<void()>& thread);
}  // namespace harness

template <class... Parameters>
cudaError_t cudaLaunchKernelEx(const cudaLaunchConfig_t* config, void (*kernel)(Parameters...),
                               const Parameters&... arguments) {
  return harness::launch(*config, reinterpret_cast<const void*>(kernel), [=] { kernel(arguments...); });
}

const char* cudaGetErrorName(cudaError_t error);
const char* cudaGetErrorString(cudaError_t error);
cudaError_t cudaGetLastError();
cudaError_t cudaDriverGetVersion(int* version);
cudaError_t cudaGetDeviceCount(int* count);
cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int card);
cudaError_t cudaDeviceGetPCIBusId(char* text, int size, int card);
cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int card);
cudaError_t cudaSetDevice(int card);
cudaError_t cudaSetDeviceFlags(unsigned flags);
cudaError_t cudaFuncSetAttribute(const void* kernel, int attribute, int shared_bytes);
cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, const void* kernel, int threads,
                                                          std::size_t shared_bytes);
cudaError_t cudaMemGetInfo(std::size_t* free, std::size_t* total);
cudaError_t cudaMalloc(void** memory, std::size_t bytes);
cudaError_t cudaFree(void* memory);
cudaError_t cudaHostAlloc(void** memory, std::size_t bytes, unsigned flags);
cudaError_t cudaFreeHost(void* memory);
cudaError_t cudaMemsetAsync(void* to, int value, std::size_t bytes, cudaStream_t stream);
cudaError_t cudaMemcpyAsync(void* to, const void* from, std::size_t bytes, cudaMemcpyKind kind, cudaStream_t stream);
cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned flags);
cudaError_t cudaStreamDestroy(cudaStream_t stream);
cudaError_t cudaStreamSynchronize(cudaStream_t stream);
cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned flags);
cudaError_t cudaEventDestroy(cudaEvent_t event);
cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream);
cudaError_t cudaEventSynchronize(cudaEvent_t event);
cudaError_t cudaEventElapsedTime(float* milliseconds, cudaEvent_t start, cudaEvent_t end);
cudaError_t cudaStreamBeginCapture(cudaStream_t stream, int mode);
cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* graph);
cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t* executable, cudaGraph_t graph, unsigned flags);
cudaError_t cudaGraphDestroy(cudaGraph_t graph);
cudaError_t cudaGraphExecDestroy(cudaGraphExec_t executable);
cudaError_t cudaGraphLaunch(cudaGraphExec_t executable, cudaStream_t stream);
