#include "run/launcher.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <fstream>
#include <optional>

#include "core/host_device.hpp"
#include "core/limits.hpp"
#include "core/threads.hpp"
#include "mlptrain/error.hpp"
#include "options/flag.hpp"

namespace mlptrain {
namespace {

constexpr int kMaxShards = 1'000'000'000;

std::optional<int> number_in(const Environment& environment, const char* name) {
  const char* text = environment.variable(name);
  if (text == nullptr || *text == '\0') return std::nullopt;
  try {
    return static_cast<int>(parse_whole_number(text, 0, kMaxShards));
  } catch (const InputError& error) {
    throw InputError(fmt::format("the environment variable {}: {}", name, error.what()));
  }
}

Rank make_rank(const char* launcher, int rank, int size, std::optional<int> local_rank, std::optional<int> local_size) {
  if (rank >= size) {
    throw InputError(fmt::format("the environment from {} makes this rank {} of only {}", launcher, rank, size));
  }
  const int local = local_rank.value_or(rank);
  return {{rank, size}, {local, std::max(local + 1, local_size.value_or(size))}};
}

// A batch script or a shell in an allocation also has SLURM_PROCID=0 and the allocation's SLURM_NTASKS, yet is a single
// process. Only a job step's own task count shows that there are others. The shell of `srun --pty` is also a single
// process. The steps that it starts inherit SLURM_PTY_PORT, but not its terminal.
Rank slurm_rank(const Environment& environment) {
  const auto number = [&](const char* name) { return number_in(environment, name); };
  const std::optional<int> rank = number("SLURM_PROCID");
  if (!rank || (rank == 0 && environment.has_terminal && environment.variable("SLURM_PTY_PORT") != nullptr)) return {};
  const bool is_job_shell = rank == 0 && environment.variable("SLURM_JOB_ID") != nullptr;
  const int size = number("SLURM_STEP_NUM_TASKS").value_or(is_job_shell ? 1 : number("SLURM_NTASKS").value_or(1));
  const int nodes = std::max(1, number("SLURM_STEP_NUM_NODES").value_or(1));
  return make_rank("Slurm", *rank, size, number("SLURM_LOCALID"), ceil_div(size, nodes));
}

Shard array_shard(const Environment& environment) {
  const auto number = [&](const char* name) { return number_in(environment, name); };
  const std::optional<int> id = number("SLURM_ARRAY_TASK_ID");
  const std::optional<int> count = number("SLURM_ARRAY_TASK_COUNT");
  if (!id || count.value_or(1) <= 1) return {};
  const int first = number("SLURM_ARRAY_TASK_MIN").value_or(0);
  const int step = std::max(1, number("SLURM_ARRAY_TASK_STEP").value_or(1));
  const std::int64_t last = first + std::int64_t{step} * (*count - 1);
  if (number("SLURM_ARRAY_TASK_MAX").value_or(last) != last || *id < first || *id > last || (*id - first) % step != 0) {
    throw InputError(
        "this job array's tasks are not one range, so a task cannot tell its place among them; use --array=FIRST-LAST "
        "or FIRST-LAST:STEP, or give each task its --shard");
  }
  return {(*id - first) / step, *count};
}

}  // namespace

Environment this_environment() {
  return {[](const char* name) { return std::getenv(name); }, std::ifstream("/dev/tty").is_open(),
          cpus_in_affinity_mask(getppid())};
}

Shard parse_shard(const std::string& text) {
  const std::size_t slash = text.find('/');
  try {
    const std::int64_t count = parse_whole_number(slash == text.npos ? "" : text.substr(slash + 1), 1, kMaxShards);
    return {static_cast<int>(parse_whole_number(text.substr(0, slash), 0, count - 1)), static_cast<int>(count)};
  } catch (const InputError&) {
    throw InputError(fmt::format("expected I/N with I from 0 to N - 1, such as 0/2 and 1/2, found \"{}\"", text));
  }
}

// MPI comes first: inside an allocation, its ranks inherit the Slurm variables of the daemon that started them.
Rank launcher_rank(const Environment& environment) {
  const auto number = [&](const char* name) { return number_in(environment, name); };
  if (const auto rank = number("OMPI_COMM_WORLD_RANK"), size = number("OMPI_COMM_WORLD_SIZE"); rank && size) {
    return make_rank("Open MPI", *rank, *size, number("OMPI_COMM_WORLD_LOCAL_RANK"),
                     number("OMPI_COMM_WORLD_LOCAL_SIZE"));
  }
  // `srun --mpi=pmi2` sets PMI_RANK too, but says which ranks share a machine only in its own variables.
  const bool is_from_srun =
      environment.variable("MPI_LOCALRANKID") == nullptr && environment.variable("SLURM_STEP_NUM_TASKS") != nullptr;
  if (const auto rank = number("PMI_RANK"), size = number("PMI_SIZE"); rank && size && !is_from_srun) {
    return make_rank("MPI", *rank, *size, number("MPI_LOCALRANKID"), number("MPI_LOCALNRANKS"));
  }
  return slurm_rank(environment);
}

Shard launcher_shard(const Environment& environment) {
  const Shard task = array_shard(environment);
  const Shard rank = launcher_rank(environment).world;
  if (std::int64_t{task.count} * rank.count > kMaxShards) throw InputError("the launcher has too many ranks");
  // This numbering gives an array task the same trials however many ranks it has.
  return {rank.index * task.count + task.index, task.count * rank.count};
}

// A rank's own affinity mask is no guide here: it may be the whole job's, or a part that the launcher pinned it to.
int cpus_of_rank(const Environment& environment) {
  if (const std::optional<int> cpus = number_in(environment, "SLURM_CPUS_PER_TASK")) return std::max(1, *cpus);
  const double cpus = number_in(environment, "SLURM_CPUS_ON_NODE").value_or(environment.launcher_cpus);
  const double allowed = std::min(cpus, cpu_quota().value_or(cpus));
  return std::max(1, static_cast<int>(allowed) / launcher_rank(environment).local.count);
}

std::vector<Device> choose_rank_devices(ComputeOptions options, const Environment& environment) {
  const Shard local = launcher_rank(environment).local;
  std::vector<Device> devices = choose_devices(options);
  if (local.count == 1) return devices;
  if (!devices.front().gpu) {
    int& threads = devices.front().threads;
    if (options.threads == 0 && environment.variable("OMP_NUM_THREADS") == nullptr) {
      threads = std::min(threads, cpus_of_rank(environment));
    }
    return devices;
  }
  if (options.device == "auto" || options.device == "cuda") {  // Left to choose, all ranks would pick the same card.
    options.device = fmt::format("cuda:{}", local.index % survey_gpus().gpus.size());
    return choose_devices(options);
  }
  std::vector<Device> own;
  for (std::size_t i = local.index % devices.size(); i < devices.size(); i += local.count) own.push_back(devices[i]);
  return own;
}

}  // namespace mlptrain
