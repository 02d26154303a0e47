// The older epochs of a long run, in an append-only file beside its checkpoints. A checkpoint names the part of the
// file that belongs to it, so whatever a crash leaves after that part is ignored and later overwritten.
#pragma once

#include <cstdint>
#include <filesystem>
#include <span>
#include <vector>

#include "fit/trainer.hpp"

namespace mlptrain {

inline constexpr const char* kLossArchiveFile = "checkpoint.history";

struct LossArchive {
  std::uint64_t records = 0;        // How many records, from the file's start, belong to the checkpoint.
  std::uint32_t crc32 = 0;          // The checksum of those records.
  std::vector<std::size_t> epochs;  // How many of them belong to each member.

  // Appends the members' epochs that the file lacks, and syncs it. Throws Error.
  void append(const std::filesystem::path& folder, std::span<const MemberRecord> members);

  // Given `records` and `crc32`, fills the members' empty loss curves and sets `epochs`. False where the file is
  // missing, too short or damaged.
  bool read(const std::filesystem::path& folder, std::span<SavedMember> members);
};

}  // namespace mlptrain
