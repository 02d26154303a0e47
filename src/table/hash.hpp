#pragma once

#include <bit>
#include <cstdint>

namespace mlptrain {

// One step of the hash of the data's fingerprint. Stored checkpoints hold fingerprints, so it must never change.
inline std::uint64_t mix(std::uint64_t hash, std::uint64_t value) {
  return std::rotl((hash ^ value) * 0x9e3779b97f4a7c15U, 29) + 1;
}

// Spreads any change of `value` over all bits, as SplitMix64 does. Models store such hashes, so it must never change.
inline std::uint64_t scrambled(std::uint64_t value) {
  value += 0x9e3779b97f4a7c15U;
  value = (value ^ value >> 30) * 0xbf58476d1ce4e5b9U;
  value = (value ^ value >> 27) * 0x94d049bb133111ebU;
  return value ^ value >> 31;
}

}  // namespace mlptrain
