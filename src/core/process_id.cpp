#include "core/process_id.hpp"

#include <fmt/core.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <cerrno>
#include <charconv>
#include <csignal>
#include <cstdint>
#include <filesystem>

namespace mlptrain {
namespace {

std::string machine_prefix() {
  utsname host{};
  uname(&host);
  std::error_code unknown;
  const std::string identity = host.nodename + std::filesystem::read_symlink("/proc/self/ns/pid", unknown).string();
  return fmt::format("{:08x}-", static_cast<std::uint32_t>(std::hash<std::string>()(identity)));
}

}  // namespace

std::string process_id() { return machine_prefix() + std::to_string(getpid()); }

bool is_on_this_machine(std::string_view id) { return id.starts_with(machine_prefix()); }

bool has_ended(std::string_view id) {
  const std::string_view number = id.substr(id.find('-') + 1);
  pid_t process = 0;
  std::from_chars(number.begin(), number.end(), process);
  return is_on_this_machine(id) && process > 0 && (process == getpid() || (kill(process, 0) != 0 && errno == ESRCH));
}

}  // namespace mlptrain
