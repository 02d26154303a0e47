#include "core/limits.hpp"

#include <fmt/core.h>
#include <sys/resource.h>

#include <algorithm>
#include <fstream>
#include <sstream>
#include <string>
#include <vector>

#include "core/setting.hpp"
#include "mlptrain/error.hpp"

namespace mlptrain {
namespace {

namespace fs = std::filesystem;

// Reads the numbers that a file begins with. A file that says "max", meaning no limit, gives none.
std::vector<double> numbers_in(const fs::path& file) {
  std::ifstream stream(file);
  std::vector<double> numbers;
  for (double number = 0; stream >> number;) numbers.push_back(number);
  return numbers;
}

// The number on the line that begins with `key`.
std::optional<double> field_in(const fs::path& file, std::string_view key) {
  std::ifstream stream(file);
  for (std::string line; std::getline(stream, line);) {
    std::istringstream words(line);
    std::string word;
    if (double number = 0; words >> word >> number && word == key) return number;
  }
  return std::nullopt;
}

// Lists the folders of the process's control group and of every group above it, since each may set a limit. In a
// container some of them are not visible, and the top folder holds the container's own limits.
std::vector<fs::path> group_folders(const fs::path& root, const std::string& controller) {
  std::vector<fs::path> folders;
  std::ifstream stream(root / "proc/self/cgroup");
  std::string id;
  std::string controllers;
  std::string group;
  while (std::getline(stream, id, ':') && std::getline(stream, controllers, ':') && std::getline(stream, group)) {
    const bool unified = controllers.empty();
    if (!unified && fmt::format(",{},", controllers).find(fmt::format(",{},", controller)) == std::string::npos)
      continue;
    fs::path folder = root / "sys/fs/cgroup" / (unified ? "" : controller);
    folders.push_back(folder);
    for (const fs::path& part : fs::path(group).relative_path()) folders.push_back(folder /= part);
  }
  return folders;
}

void tighten(std::optional<double>& limit, double bound) { limit = std::min(limit.value_or(bound), bound); }

}  // namespace

std::optional<double> cpu_quota(const fs::path& root) {
  std::optional<double> cores;
  for (const fs::path& folder : group_folders(root, "cpu")) {
    std::vector<double> quota_and_period;
    for (const char* name : {"cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us"}) {
      for (const double number : numbers_in(folder / name)) quota_and_period.push_back(number);
    }
    if (quota_and_period.size() == 2 && quota_and_period[0] > 0)
      tighten(cores, quota_and_period[0] / quota_and_period[1]);
  }
  return cores;
}

std::optional<double> available_host_bytes(const fs::path& root) {
  std::optional<double> bytes;
  if (const auto kib = field_in(root / "proc/meminfo", "MemAvailable:")) bytes = *kib * 1024;
  for (const fs::path& folder : group_folders(root, "memory")) {
    // A group's use includes cached files, which the kernel can evict, so only anonymous memory is subtracted.
    const fs::path stat = folder / "memory.stat";
    for (const double limit : numbers_in(folder / "memory.max")) {
      tighten(bytes, limit - field_in(stat, "anon").value_or(0));
    }
    for (const double limit : numbers_in(folder / "memory.limit_in_bytes")) {
      tighten(bytes, limit - field_in(stat, "total_rss").value_or(0));
    }
  }
  return bytes;
}

void require_host_memory(double bytes, std::string_view what) {
  std::optional<double> available = available_host_bytes();
  if (rlimit limit{}; getrlimit(RLIMIT_AS, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY) {
    const double mapped = field_in("/proc/self/status", "VmSize:").value_or(0) * 1024;
    tighten(available, static_cast<double>(limit.rlim_cur) - mapped);
  }
  if (!available || bytes <= *available) return;
  throw Error(
      fmt::format("not enough host memory: {} needs {:.0f} MB and {:.0f} MB is available; use narrower layers "
                  "({}), fewer models at once, or fewer {}",
                  what, bytes / 1e6, std::max(*available, 0.0) / 1e6, setting("hidden"), setting("threads")));
}

}  // namespace mlptrain
