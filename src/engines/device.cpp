#include "engines/device.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <iterator>

#include "core/setting.hpp"
#include "core/threads.hpp"
#include "mlptrain/error.hpp"

namespace mlptrain {
namespace {

int position_of(std::string_view name, const std::array<std::string_view, 5>& names, std::string_view flag) {
  const auto* found = std::ranges::find(names, name);
  if (found == names.end()) {
    throw InputError(fmt::format("{}: expected {}, {}, {}, {} or {}, found \"{}\"", flag, names[0], names[1], names[2],
                                 names[3], names[4], name));
  }
  return static_cast<int>(found - names.begin());
}

struct Request {
  enum Kind { kAuto, kCpu, kBestGpu, kListedGpus, kAllGpus } kind;
  std::vector<int> indices = {};
};

Request parse_request(const std::string& text) {
  if (text == "auto") return {Request::kAuto};
  if (text == "cpu") return {Request::kCpu};
  if (text == "cuda") return {Request::kBestGpu};
  if (text == "cuda:all") return {Request::kAllGpus};
  Request request{Request::kListedGpus};
  const char* end = text.data() + text.size();
  for (const char* at = text.starts_with("cuda:") ? text.data() + 5 : nullptr; at != nullptr;) {
    int index = -1;
    const char* next = std::from_chars(at, end, index).ptr;
    if (index < 0 || std::ranges::count(request.indices, index) > 0) break;
    request.indices.push_back(index);
    if (next == end) return request;
    at = *next == ',' ? next + 1 : nullptr;
  }
  throw InputError(fmt::format("{}: expected auto, cpu, cuda or cuda:N, found \"{}\"", setting("device"), text));
}

bool runs_in(EngineKind engine, Precision precision) {
  switch (precision) {
    case Precision::kMixed:
      return engine == EngineKind::kFused || engine == EngineKind::kCublas;
    case Precision::kTf32:
      return engine == EngineKind::kCublas;
    case Precision::kFp32:  // The reference engine counts too, being more exact than fp32.
      return engine != EngineKind::kFused;
    case Precision::kFp64:
      return engine == EngineKind::kReference;
    default:
      return true;
  }
}

// Resolves `auto` where the engine or the precision exists on one kind of device only.
Request::Kind reconcile(Request::Kind kind, const ComputeOptions& options) {
  const EngineKind engine = options.engine;
  const Precision precision = options.precision;
  if (engine != EngineKind::kAuto && !runs_in(engine, precision)) {
    throw InputError(
        fmt::format("{} cannot run with {}: fused is mixed, cublas is fp32, tf32 or mixed, "
                    "cpu is fp32 and reference is fp64",
                    setting("engine", name_of(engine)), setting("precision", name_of(precision))));
  }
  const bool needs_cpu =
      engine == EngineKind::kCpu || engine == EngineKind::kReference || precision == Precision::kFp64;
  const bool needs_gpu = engine == EngineKind::kFused || engine == EngineKind::kCublas ||
                         precision == Precision::kMixed || precision == Precision::kTf32;
  if (kind == Request::kAuto) return needs_cpu ? Request::kCpu : needs_gpu ? Request::kBestGpu : kind;
  if (kind == Request::kCpu ? needs_gpu : needs_cpu) {
    const std::string flag =
        engine != EngineKind::kAuto ? setting("engine", name_of(engine)) : setting("precision", name_of(precision));
    throw InputError(fmt::format("{} runs on {} only, but {} is {}", flag, needs_gpu ? "a GPU" : "the CPU",
                                 setting("device"), options.device));
  }
  return kind;
}

std::vector<Gpu> pick(const Request& request, const std::vector<Gpu>& gpus) {
  if (request.kind == Request::kAllGpus) return gpus;
  if (request.kind != Request::kListedGpus) return {best_gpu(gpus)};
  std::vector<Gpu> picked;
  for (const int index : request.indices) {
    if (index >= std::ssize(gpus)) {
      throw DeviceError(fmt::format("there is no cuda:{}: the last visible card is cuda:{} (see `mlptrain devices`)",
                                    index, gpus.size() - 1));
    }
    picked.push_back(gpus[index]);
  }
  return picked;
}

}  // namespace

std::string_view name_of(EngineKind engine) { return kEngineNames.at(static_cast<int>(engine)); }
std::string_view name_of(Precision precision) { return kPrecisionNames.at(static_cast<int>(precision)); }

EngineKind parse_engine(std::string_view name) {
  return static_cast<EngineKind>(position_of(name, kEngineNames, setting("engine")));
}
Precision parse_precision(std::string_view name) {
  return static_cast<Precision>(position_of(name, kPrecisionNames, setting("precision")));
}

std::string Device::id() const { return gpu ? fmt::format("cuda:{}", gpu->index) : "cpu"; }

std::string Device::describe() const {
  return gpu ? gpu->describe() : fmt::format("cpu ({} thread{})", threads, threads == 1 ? "" : "s");
}

std::vector<Device> choose_devices(const ComputeOptions& options) {
  Request request = parse_request(options.device);
  request.kind = reconcile(request.kind, options);
  const int threads = resolve_threads(options.threads);
  if (request.kind == Request::kCpu) return {{std::nullopt, threads, ""}};

  const GpuSurvey survey = survey_gpus();
  if (survey.gpus.empty()) {
    if (request.kind == Request::kAuto) return {{std::nullopt, threads, "using the CPU: " + survey.absence}};
    throw DeviceError(
        fmt::format("a GPU was asked for, but {}; {} runs without one", survey.absence, setting("device", "cpu")));
  }
  std::vector<Device> devices;
  for (const Gpu& gpu : pick(request, survey.gpus)) {
    if (!gpu.obstacle.empty()) {
      throw DeviceError(
          fmt::format("cannot use {}: {}; {} runs without it", gpu.describe(), gpu.obstacle, setting("device", "cpu")));
    }
    if (gpu.free_bytes && *gpu.free_bytes < kContextBytes) throw_gpu_full(gpu, "a CUDA context", kContextBytes, 0);
    devices.push_back({gpu, threads, ""});
  }
  return devices;
}

Device choose_device(const ComputeOptions& options) {
  const Request request = parse_request(options.device);
  if (request.kind == Request::kAllGpus || request.indices.size() > 1) {
    throw InputError(
        fmt::format("{}: this command uses one card; give cuda or cuda:N", setting("device", options.device)));
  }
  return choose_devices(options).front();
}

}  // namespace mlptrain
