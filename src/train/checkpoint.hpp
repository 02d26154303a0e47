// A checkpoint is a safetensors file with a CRC-32 of itself. docs/reliability.md describes the format.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "train/timings.hpp"
#include "train/trainer.hpp"

namespace mlptrain {

inline constexpr int kCheckpointFormat = 1;

struct Checkpoint {
  std::uint64_t data_fingerprint = 0;
  std::map<std::string, std::string> settings;  // Those that must not change, by the names of their flags.
  std::string engine, precision;                // That made the last steps.
  Timings seconds;
  std::vector<SavedMember> members;
};

std::string encode_checkpoint(const Checkpoint& checkpoint);

// None where the checksum fails. Throws InputError for a whole file that this version cannot use.
std::optional<Checkpoint> decode_checkpoint(std::string bytes, const std::string& file_name);

// The folder's latest checkpoint becomes its previous one. At every moment, one of the two is whole.
void save_checkpoint(const std::filesystem::path& folder, const Checkpoint& checkpoint);

struct FoundCheckpoint {
  std::optional<Checkpoint> checkpoint;  // None where the folder has none yet.
  std::string warning;                   // Where the latest was damaged, and this is the previous one.
};

// Removes a damaged latest checkpoint where the previous one is whole. Throws InputError where neither is.
FoundCheckpoint load_checkpoint(const std::filesystem::path& folder);

void remove_checkpoints(const std::filesystem::path& folder);

}  // namespace mlptrain
