#pragma once

#include <optional>
#include <string_view>

namespace mlptrain {

// The cap on busy CPU threads: `requested`, or for 0 this process's default. Throws InputError.
int resolve_threads(int requested);

int cpus_in_affinity_mask(int process = 0);  // 0: this one.

// The first number in OMP_NUM_THREADS if that is set. Otherwise the CPUs in the affinity mask or the whole cores of
// the quota, whichever are fewer, and one less when above two so that the machine stays responsive.
int default_threads(std::string_view omp_num_threads, int affinity_cpus, std::optional<double> quota_cores);

}  // namespace mlptrain
