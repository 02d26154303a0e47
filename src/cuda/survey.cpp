// Looks at the cards without making a context on any: a context on a full card fails, and takes memory from others.
#include <cuda_runtime.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cstdlib>

#include "cuda/architecture.hpp"
#include "cuda/error.hpp"
#include "cuda/shared_library.hpp"
#include "engines/gpu.hpp"
#include "mlptrain/error.hpp"

namespace mlptrain {
namespace {

const std::vector<int> kMachineCode = {MLPTRAIN_MACHINE_CODE};
const std::vector<int> kPtx = {MLPTRAIN_PTX};

// NVML comes with the driver, but its header does not always come with the toolkit. Its functions return 0 on success.
std::optional<std::size_t> free_memory(const std::string& bus_id, std::size_t total_bytes) {
  struct Memory {
    unsigned long long total, free, used;
  };
  constexpr const char* kNvml = "libnvidia-ml.so.1";
  static auto* const init = find_function<int()>(kNvml, "nvmlInit_v2");
  static auto* const find = find_function<int(const char*, void**)>(kNvml, "nvmlDeviceGetHandleByPciBusId_v2");
  static auto* const query = find_function<int(void*, Memory*)>(kNvml, "nvmlDeviceGetMemoryInfo");
  static const bool ready = init != nullptr && find != nullptr && query != nullptr && init() == 0;

  void* card = nullptr;
  Memory memory{};
  if (!ready || find(bus_id.c_str(), &card) != 0 || query(card, &memory) != 0) return std::nullopt;
  if (memory.total > total_bytes + total_bytes / 2) return std::nullopt;  // We see one MIG slice, and NVML the card.
  return memory.free;
}

Gpu describe_gpu(int index) {
  cudaDeviceProp properties{};
  check_cuda(cudaGetDeviceProperties(&properties, index), "describing itself");
  std::array<char, 32> bus_id{};
  check_cuda(cudaDeviceGetPCIBusId(bus_id.data(), bus_id.size(), index), "describing itself");
  return {.index = index,
          .name = properties.name,
          .bus_id = bus_id.data(),
          .architecture = 10 * properties.major + properties.minor,
          .multiprocessors = properties.multiProcessorCount,
          .shared_bytes = properties.sharedMemPerBlockOptin,
          .total_bytes = properties.totalGlobalMem,
          .free_bytes = free_memory(bus_id.data(), properties.totalGlobalMem)};
}

std::string version_text(int version) { return fmt::format("{}.{}", version / 1000, version % 1000 / 10); }

}  // namespace

GpuSurvey survey_gpus() {
  // With no driver at all the count's error also says "insufficient driver"; only the version tells the two apart.
  int driver = 0;
  if (cudaDriverGetVersion(&driver) != cudaSuccess || driver == 0) return {{}, "no NVIDIA driver was found"};

  int count = 0;
  const cudaError_t status = cudaGetDeviceCount(&count);
  const char* visible = std::getenv("CUDA_VISIBLE_DEVICES");
  // An old driver fails before it looks at the variable, but whoever hides every card does not care about its age.
  const bool all_hidden = visible != nullptr && (*visible == '\0' || *visible == '-');
  if (status == cudaErrorNoDevice || all_hidden) {
    return {{},
            visible != nullptr ? fmt::format("CUDA_VISIBLE_DEVICES=\"{}\" hides every GPU", visible)
                               : "the NVIDIA driver finds no GPU"};
  }
  if (status == cudaErrorInsufficientDriver) {
    throw DeviceError(
        fmt::format("the NVIDIA driver is too old: it supports CUDA {}, and this build needs {}. Update "
                    "the driver, build with an older toolkit, or use --device cpu",
                    version_text(driver), version_text(CUDART_VERSION)));
  }
  if (status != cudaSuccess) {
    throw DeviceError(
        fmt::format("the NVIDIA driver cannot be used: {}. Check nvidia-smi and CUDA_VISIBLE_DEVICES, "
                    "or use --device cpu",
                    cudaGetErrorString(status)));
  }
  GpuSurvey survey;
  for (int index = 0; index < count; ++index) survey.gpus.push_back(describe_gpu(index));
  return survey;
}

// The driver's rule: machine code of the card's own generation if there is any, else the newest PTX it can compile.
int architecture_of_code(const Gpu& gpu) {
  int best = 0;
  for (const int built : kMachineCode) {
    if (built <= gpu.architecture && built / 10 == gpu.architecture / 10) best = std::max(best, built);
  }
  if (best > 0) return best;
  for (const int built : kPtx) {
    if (built <= gpu.architecture) best = std::max(best, built);
  }
  return best;
}

std::string gpu_obstacle(const Gpu& gpu) {
  if (architecture_of_code(gpu) > 0) return "";
  return fmt::format("this build ({}) has no code for sm_{}; one made with CUDA 12 reaches back to sm_70",
                     describe_cuda_build(), gpu.architecture);
}

std::string describe_cuda_build() {
  std::string text = fmt::format("CUDA {},", version_text(CUDART_VERSION));
  for (const int built : kPtx) text += fmt::format(" compute_{}", built);
  for (const int built : kMachineCode) text += fmt::format(" sm_{}", built);
  return text;
}

}  // namespace mlptrain
