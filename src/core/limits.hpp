// What Linux lets this process use. `root` is where /proc and /sys are found.
#pragma once

#include <filesystem>
#include <optional>
#include <string_view>

namespace mlptrain {

// The tightest CPU quota, in cores, of the process's control group (v1 or v2) and those above it.
std::optional<double> cpu_quota(const std::filesystem::path& root = "/");

// The bytes that can still be had: what the machine has available, or less where a control group sets a limit.
std::optional<double> available_host_bytes(const std::filesystem::path& root = "/");

// Throws an Error that names `what` and both sizes, where the kernel would otherwise kill the process later.
void require_host_memory(double bytes, std::string_view what);

}  // namespace mlptrain
