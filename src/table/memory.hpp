#pragma once

#include <fmt/core.h>
#include <sys/mman.h>

#include <cmath>
#include <cstddef>
#include <memory>
#include <string_view>

#include "core/limits.hpp"
#include "core/setting.hpp"
#include "mlptrain/error.hpp"

namespace mlptrain {

inline double usable_memory_bytes() { return available_host_bytes().value_or(HUGE_VAL); }

// Asks for huge pages for untouched memory, which saves most page faults. This is only a hint, so failure is ignored.
inline void prefer_huge_pages(void* memory, std::size_t bytes) {
  constexpr std::size_t kHugePage = 2 << 20;
  if (std::align(kHugePage, kHugePage, memory, bytes)) madvise(memory, bytes / kHugePage * kHugePage, MADV_HUGEPAGE);
}

[[noreturn]] inline void refuse_size(std::string_view file, double needed_bytes, double usable_bytes) {
  throw InputError(
      fmt::format("{} is too large for host memory: it needs {:.0f} MB or more, and {:.0f} MB is free. "
                  "Use fewer rows, or fewer columns with {}",
                  file, std::ceil(needed_bytes / 1e6), usable_bytes / 1e6, setting("features")));
}

}  // namespace mlptrain
