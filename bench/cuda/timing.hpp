#pragma once

#include <cstdio>
#include <exception>
#include <functional>
#include <string>

#include "cuda/owners.hpp"
#include "engines/device.hpp"

namespace mlptrain {

// Runs `work` once to warm up, then times it five times by the card's clock. A JSON list of figure(microseconds).
inline std::string timed_samples(cudaStream_t stream, const std::function<void()>& work,
                                 const std::function<double(double)>& figure) {
  const Event start = make_event();
  const Event end = make_event();
  work();
  std::string list;
  for (int sample = 0; sample < 5; ++sample) {
    check_cuda(cudaEventRecord(start.get(), stream), "timing");
    work();
    check_cuda(cudaEventRecord(end.get(), stream), "timing");
    check_cuda(cudaEventSynchronize(end.get()), "timing");
    float milliseconds = 0;
    check_cuda(cudaEventElapsedTime(&milliseconds, start.get(), end.get()), "timing");
    list += (sample == 0 ? "[" : ", ") + std::to_string(figure(1e3 * milliseconds));
  }
  return list + "]";
}

// The main function of a program that prints what `measure` says of the card that --device would pick.
inline int print_measurement(const char* device, const std::function<std::string(const Gpu&)>& measure) {
  try {
    const Gpu gpu = choose_device({.device = device, .engine = EngineKind::kCublas}).gpu.value();
    use_gpu(gpu);
    std::puts(measure(gpu).c_str());
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}

}  // namespace mlptrain
