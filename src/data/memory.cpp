#include "data/memory.hpp"

#include <fmt/core.h>
#include <sys/resource.h>

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <fstream>
#include <optional>
#include <string>

#include "mlptrain/error.hpp"

namespace mlptrain {
namespace {

// The number after the word `key`, or with no key the file's first.
std::optional<double> number_in(const std::filesystem::path& path, std::string_view key = {}) {
  std::ifstream file(path);
  for (std::string word; word != key;) {
    if (!(file >> word)) return std::nullopt;
  }
  unsigned long long value = 0;
  return file >> value ? std::optional(static_cast<double>(value)) : std::nullopt;
}

// The group's own use is not subtracted, since most of it is cache that would be given up.
double control_group_limit() {
  double limit = number_in("/sys/fs/cgroup/memory/memory.limit_in_bytes").value_or(HUGE_VAL);
  std::ifstream groups("/proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    if (!line.starts_with("0::/")) continue;
    std::filesystem::path group = "/sys/fs";
    for (const auto& part : "cgroup" / std::filesystem::path(line.substr(4))) {
      group /= part;
      limit = std::min(limit, number_in(group / "memory.max").value_or(HUGE_VAL));
    }
  }
  return limit;
}

}  // namespace

double usable_memory_bytes() {
  const auto kibibytes = [](const char* path, const char* key, double otherwise) {
    return 1024 * number_in(path, key).value_or(otherwise);
  };
  double bytes = std::min(kibibytes("/proc/meminfo", "MemAvailable:", HUGE_VAL),
                          control_group_limit() - kibibytes("/proc/self/status", "RssAnon:", 0));
  if (rlimit limit = {}; getrlimit(RLIMIT_AS, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY) {
    bytes = std::min(bytes, static_cast<double>(limit.rlim_cur) - kibibytes("/proc/self/status", "VmSize:", 0));
  }
  return bytes;
}

void refuse_size(std::string_view file, double needed_bytes, double usable_bytes) {
  throw InputError(
      fmt::format("{} is too large for host memory: it needs {:.0f} MB or more, and {:.0f} MB is free. "
                  "Use fewer rows, or fewer columns with --features",
                  file, std::ceil(needed_bytes / 1e6), usable_bytes / 1e6));
}

}  // namespace mlptrain
