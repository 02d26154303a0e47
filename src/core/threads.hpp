#pragma once

#include <optional>
#include <string_view>

namespace mlptrain {

// Returns the most CPU threads to keep busy: `requested`, or default_threads if that is 0. Throws InputError.
int resolve_threads(int requested);

int cpus_in_affinity_mask(int process = 0);  // Process 0 means the calling process.

// The first number in OMP_NUM_THREADS if that is set. Otherwise the CPUs in the affinity mask or the whole cores of
// the quota, whichever are fewer, and one less when above two so that the machine stays responsive.
int default_threads(std::string_view omp_num_threads, int affinity_cpus, std::optional<double> quota_cores);

}  // namespace mlptrain
