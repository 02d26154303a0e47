// What Linux lets this process use. `root` is where /proc and /sys are found.
#pragma once

#include <filesystem>
#include <optional>
#include <string_view>

namespace mlptrain {

// The tightest CPU quota, in cores, of the process's control group (v1 or v2) and those above it.
std::optional<double> cpu_quota(const std::filesystem::path& root = "/");

// The bytes that the process can still allocate: what the machine has available, or less under a control group's limit.
std::optional<double> available_host_bytes(const std::filesystem::path& root = "/");

// Throws an Error naming `what` if `bytes` is more than is available, before the kernel would kill the process.
void require_host_memory(double bytes, std::string_view what);

}  // namespace mlptrain
