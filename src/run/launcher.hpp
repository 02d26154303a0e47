// A process's share of the trials and devices under mpirun or Slurm. Ranks never talk to each other.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "engines/device.hpp"

namespace mlptrain {

struct Shard {
  int index = 0;
  int count = 1;
};

Shard parse_shard(const std::string& text);  // "I/N", with I from 0. Throws InputError.

struct Environment {
  std::function<const char*(const char* name)> variable;  // Returns null for a variable that is not set.
  bool has_terminal = false;                              // The process has a controlling terminal.
  int launcher_cpus = 1;                                  // The CPUs that the parent process may use.
};

Environment this_environment();

// One of the processes that a launcher started together.
struct Rank {
  Shard world;
  Shard local;  // Its place among the ranks on this machine.
};

// These throw InputError for variables that make no sense.
Rank launcher_rank(const Environment& environment);
Shard launcher_shard(const Environment& environment);  // The rank's share of its job-array task's share.

int cpus_of_rank(const Environment& environment);  // The rank's share of the job's CPUs on this machine.

// Returns this rank's share of the cards that `options` allows, or the CPU with its share of the threads.
std::vector<Device> choose_rank_devices(ComputeOptions options, const Environment& environment);

}  // namespace mlptrain
