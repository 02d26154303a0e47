#include "run/loss_archive.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <memory>
#include <system_error>

#include "mlptrain/error.hpp"
#include "model/safetensors.hpp"

namespace mlptrain {
namespace {

struct ArchivedEpoch {
  std::uint64_t member;
  EpochRecord epoch;
};
static_assert(sizeof(ArchivedEpoch) == 32, "This is the stored layout.");

constexpr std::size_t kRecordsAtOnce = 4096;

using File = std::unique_ptr<std::FILE, int (*)(std::FILE*)>;

}  // namespace

void LossArchive::append(const std::filesystem::path& folder, std::span<const MemberRecord> members) {
  const std::filesystem::path path = folder / kLossArchiveFile;
  const auto require = [&](bool done) {
    if (!done) throw Error(fmt::format("cannot write {}: {}", path.string(), std::generic_category().message(errno)));
  };
  const File file(std::fopen(path.c_str(), "abe"), std::fclose);
  require(file && ftruncate(fileno(file.get()), static_cast<off_t>(records * sizeof(ArchivedEpoch))) == 0);
  std::vector<ArchivedEpoch> piece;
  for (std::size_t member = 0; member < members.size(); ++member) {
    const std::vector<EpochRecord>& loss_curve = members[member].loss_curve;
    for (std::size_t& epoch = epochs[member]; epoch < loss_curve.size(); piece.clear()) {
      while (epoch < loss_curve.size() && piece.size() < kRecordsAtOnce) piece.push_back({member, loss_curve[epoch++]});
      require(std::fwrite(piece.data(), sizeof(ArchivedEpoch), piece.size(), file.get()) == piece.size());
      crc32 = extend_crc32(crc32, bytes_of(piece));
      records += piece.size();
    }
  }
  require(std::fflush(file.get()) == 0 && fsync(fileno(file.get())) == 0);
}

bool LossArchive::read(const std::filesystem::path& folder, std::span<SavedMember> members) {
  const File file(std::fopen((folder / kLossArchiveFile).c_str(), "rbe"), std::fclose);
  epochs.assign(members.size(), 0);
  std::uint32_t sum = 0;
  std::vector<ArchivedEpoch> piece;
  for (std::uint64_t left = records; left > 0; left -= piece.size()) {
    piece.resize(std::min<std::uint64_t>(left, kRecordsAtOnce));
    if (!file || std::fread(piece.data(), sizeof(ArchivedEpoch), piece.size(), file.get()) != piece.size())
      return false;
    sum = extend_crc32(sum, bytes_of(piece));
    for (const auto& [member, epoch] : piece) {
      if (member >= members.size()) return false;
      members[member].loss_curve.push_back(epoch);
      ++epochs[member];
    }
  }
  return sum == crc32;
}

}  // namespace mlptrain
