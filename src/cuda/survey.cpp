// Looks at the cards without making a context on any: a context on a full card fails, and takes memory from others.
#include <cuda_runtime.h>
#include <fmt/core.h>

#include <array>
#include <cstdlib>
#include <sstream>

#include "core/setting.hpp"
#include "cuda/architecture.hpp"
#include "cuda/cards.hpp"
#include "cuda/error.hpp"
#include "cuda/shared_library.hpp"
#include "mlptrain/error.hpp"

namespace mlptrain {
namespace {

// NVML comes with the driver, but its header does not always come with the toolkit. Its functions return 0 on success.
constexpr const char* kNvml = "libnvidia-ml.so.1";

// Null where NVML is missing or does not know the card.
void* nvml_handle(const std::string& bus_id) {
  static auto* const init = find_function<int()>(kNvml, "nvmlInit_v2");
  static auto* const find = find_function<int(const char*, void**)>(kNvml, "nvmlDeviceGetHandleByPciBusId_v2");
  static const bool ready = init != nullptr && find != nullptr && init() == 0;
  void* card = nullptr;
  return ready && find(bus_id.c_str(), &card) == 0 ? card : nullptr;
}

std::optional<std::size_t> free_memory(void* card, std::size_t total_bytes) {
  struct Memory {
    unsigned long long total, free, used;
  };
  static auto* const query = find_function<int(void*, Memory*)>(kNvml, "nvmlDeviceGetMemoryInfo");
  Memory memory{};
  if (card == nullptr || query == nullptr || query(card, &memory) != 0) return std::nullopt;
  if (memory.total > total_bytes + total_bytes / 2) return std::nullopt;  // We see one MIG slice, and NVML the card.
  return memory.free;
}

bool runs_a_process(void* card) {
  constexpr int kListTooShort = 7;  // NVML_ERROR_INSUFFICIENT_SIZE
  static auto* const list =
      find_function<int(void*, unsigned*, void*)>(kNvml, "nvmlDeviceGetComputeRunningProcesses_v3");
  unsigned room = 0;
  return card != nullptr && list != nullptr && list(card, &room, nullptr) == kListTooShort;
}

std::string version_text(int version) { return fmt::format("{}.{}", version / 1000, version % 1000 / 10); }

std::string code_obstacle(int architecture, int driver) {
  const KernelCode code = code_for(architecture, MLPTRAIN_CUDA_CODE);
  if (code.architecture == 0) {
    const char* remedy = architecture < 70   ? "mlptrain needs sm_70 or later"
                         : architecture < 75 ? "build it on this machine with CUDA 12"
                                             : "build it on this machine";
    return fmt::format("this build ({}) has no code for sm_{}; {}", describe_cuda_build(), architecture, remedy);
  }
  // Machine code runs on any driver of the toolkit's major version, but PTX needs one as new as the toolkit.
  if (code.is_ptx && driver < CUDART_VERSION) {
    return fmt::format(
        "this build has only PTX for sm_{0}, made by CUDA {1}, and the driver compiles PTX only up to CUDA {2}. Build "
        "it on this machine or with -DCMAKE_CUDA_ARCHITECTURES={0}, or update the driver",
        architecture, version_text(CUDART_VERSION), version_text(driver));
  }
  return "";
}

Gpu describe_gpu(int index, int driver) {
  cudaDeviceProp properties{};
  check_cuda(cudaGetDeviceProperties(&properties, index), "describing itself");
  std::array<char, 32> bus_id{};
  check_cuda(cudaDeviceGetPCIBusId(bus_id.data(), bus_id.size(), index), "describing itself");
  int mode = cudaComputeModeDefault;
  check_cuda(cudaDeviceGetAttribute(&mode, cudaDevAttrComputeMode, index), "describing itself");
  void* card = nvml_handle(bus_id.data());
  const int architecture = 10 * properties.major + properties.minor;
  const bool is_exclusive = mode == cudaComputeModeExclusiveProcess;
  return {.index = index,
          .name = properties.name,
          .bus_id = bus_id.data(),
          .architecture = architecture,
          .multiprocessors = properties.multiProcessorCount,
          .shared_bytes = properties.sharedMemPerBlockOptin,
          .total_bytes = properties.totalGlobalMem,
          .free_bytes = free_memory(card, properties.totalGlobalMem),
          .is_exclusive = is_exclusive,
          .is_taken = is_exclusive && runs_a_process(card),
          .obstacle = mode == cudaComputeModeProhibited
                          ? "its compute mode is Prohibited (see nvidia-smi -q -d COMPUTE)"
                          : code_obstacle(architecture, driver)};
}

}  // namespace

GpuSurvey survey_gpus() {
  int driver = 0;
  if (cudaDriverGetVersion(&driver) != cudaSuccess) driver = 0;
  int count = 0;
  const cudaError_t status = cudaGetDeviceCount(&count);
  // With no driver at all the count's error also says "insufficient driver"; only the version tells the two apart.
  if (driver == 0 && status != cudaErrorStubLibrary) return {{}, "no NVIDIA driver was found"};

  const char* visible = std::getenv("CUDA_VISIBLE_DEVICES");
  // An old driver fails before it looks at the variable, but whoever hides every card does not care about its age.
  const bool all_hidden = visible != nullptr && (*visible == '\0' || *visible == '-');
  if (status == cudaErrorNoDevice || all_hidden) {
    return {{},
            visible != nullptr ? fmt::format("CUDA_VISIBLE_DEVICES=\"{}\" hides every GPU", visible)
                               : "the NVIDIA driver finds no GPU"};
  }
  if (status == cudaErrorStubLibrary) {
    throw DeviceError(fmt::format(
        "{} is the CUDA toolkit's stub, which is only for linking, and it hides the NVIDIA driver. Take its folder out "
        "of LD_LIBRARY_PATH or /etc/ld.so.conf.d, or use {}",
        path_of_library("libcuda.so.1"), setting("device", "cpu")));
  }
  if (status == cudaErrorInsufficientDriver) {
    throw DeviceError(
        fmt::format("the NVIDIA driver is too old: it supports CUDA {}, and this build needs {}. Update "
                    "the driver, build with an older toolkit, or use {}",
                    version_text(driver), version_text(CUDART_VERSION), setting("device", "cpu")));
  }
  if (status != cudaSuccess) {
    throw DeviceError(
        fmt::format("the NVIDIA driver cannot be used: {}. Check nvidia-smi and CUDA_VISIBLE_DEVICES, "
                    "or use {}",
                    cudaGetErrorString(status), setting("device", "cpu")));
  }
  GpuSurvey survey;
  for (int index = 0; index < count; ++index) survey.gpus.push_back(describe_gpu(index, driver));
  return survey;
}

int architecture_of_code(const Gpu& gpu) { return code_for(gpu.architecture, MLPTRAIN_CUDA_CODE).architecture; }

std::string reconvergence_fault(const Gpu& gpu) {
  if (gpu.architecture < 100) return "";  // No compiler before CUDA 12.8 knows these cards.
  constexpr std::array kFixedNvcc = {13, 2, 86};
  constexpr int kFixedDriver = 13030;  // A driver does not say which update of 13.2 its compiler is.
  const std::string fault = fmt::format("can miscompile nested branches for sm_{}", gpu.architecture);
  const std::string cure = "building on this machine with CUDA 13.2 Update 2 or later";
  if (code_for(gpu.architecture, MLPTRAIN_CUDA_CODE).is_ptx) {
    int driver = 0;
    if (cudaDriverGetVersion(&driver) == cudaSuccess && driver >= kFixedDriver) return "";
    return fmt::format("the driver for CUDA {} {}. A driver for CUDA {} cures that, and so does {}",
                       version_text(driver), fault, version_text(kFixedDriver), cure);
  }
  std::array<int, 3> nvcc{};
  char dot = 0;
  std::istringstream(MLPTRAIN_NVCC_VERSION) >> nvcc[0] >> dot >> nvcc[1] >> dot >> nvcc[2];
  return nvcc >= kFixedNvcc ? "" : fmt::format("nvcc {} {}. The cure is {}", MLPTRAIN_NVCC_VERSION, fault, cure);
}

std::string describe_cuda_build() {
  return fmt::format("CUDA {}, {}", version_text(CUDART_VERSION), MLPTRAIN_CUDA_CODE);
}

}  // namespace mlptrain
