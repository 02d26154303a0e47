#pragma once

#include <bit>
#include <cstdint>

namespace mlptrain {

// For the data's fingerprint. Stored checkpoints hold those, so this must never change.
inline std::uint64_t mix(std::uint64_t hash, std::uint64_t value) {
  return std::rotl((hash ^ value) * 0x9e3779b97f4a7c15U, 29) + 1;
}

}  // namespace mlptrain
