#include "core/threads.hpp"

#include <fmt/core.h>
#include <sched.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <sstream>
#include <string>

#include "core/limits.hpp"
#include "core/setting.hpp"
#include "mlptrain/error.hpp"

namespace mlptrain {

int cpus_in_affinity_mask(int process) {
  std::array<cpu_set_t, 8> mask{};  // Room for the 8,192 CPUs that Linux supports.
  return sched_getaffinity(process, sizeof mask, mask.data()) == 0 ? CPU_COUNT_S(sizeof mask, mask.data()) : 1;
}

int default_threads(std::string_view omp_num_threads, int affinity_cpus, std::optional<double> quota_cores) {
  if (!omp_num_threads.empty()) {
    std::istringstream first{std::string(omp_num_threads.substr(0, omp_num_threads.find(',')))};
    if (int threads = 0; first >> threads && (first >> std::ws).eof() && threads > 0) return threads;
    throw InputError(
        fmt::format(R"(OMP_NUM_THREADS is "{}", but must be a whole number above 0; correct it, unset it or pass {})",
                    omp_num_threads, setting("threads")));
  }
  const auto cpus = static_cast<int>(std::clamp<double>(quota_cores.value_or(affinity_cpus), 1, affinity_cpus));
  return cpus > 2 ? cpus - 1 : cpus;
}

int resolve_threads(int requested) {
  if (requested < 0) throw InputError(fmt::format("{} must be at least 1, not {}", setting("threads"), requested));
  if (requested > 0) return requested;
  const char* omp_num_threads = std::getenv("OMP_NUM_THREADS");
  return default_threads(omp_num_threads != nullptr ? omp_num_threads : "", cpus_in_affinity_mask(), cpu_quota());
}

}  // namespace mlptrain
