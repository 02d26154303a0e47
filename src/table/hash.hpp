#pragma once

#include <bit>
#include <cstdint>

namespace mlptrain {

// One step of the hash of the data's fingerprint. Stored checkpoints hold fingerprints, so it must never change.
inline std::uint64_t mix(std::uint64_t hash, std::uint64_t value) {
  return std::rotl((hash ^ value) * 0x9e3779b97f4a7c15U, 29) + 1;
}

}  // namespace mlptrain
