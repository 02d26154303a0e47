#pragma once

#include <fmt/core.h>

#include <cmath>
#include <string_view>

#include "engines/host/limits.hpp"
#include "mlptrain/error.hpp"

namespace mlptrain {

inline double usable_memory_bytes() { return available_host_bytes().value_or(HUGE_VAL); }

[[noreturn]] inline void refuse_size(std::string_view file, double needed_bytes, double usable_bytes) {
  throw InputError(
      fmt::format("{} is too large for host memory: it needs {:.0f} MB or more, and {:.0f} MB is free. "
                  "Use fewer rows, or fewer columns with --features",
                  file, std::ceil(needed_bytes / 1e6), usable_bytes / 1e6));
}

}  // namespace mlptrain
