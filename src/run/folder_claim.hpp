#pragma once

#include <sys/types.h>

#include <filesystem>
#include <optional>
#include <vector>

namespace mlptrain {

// A folder that no other process may work in while this object lives. The lock is the kernel's, so it ends with the
// process however that dies. Folders made for the claim are removed with it if they are still empty.
class FolderClaim {
 public:
  // Makes the folder if need be. Throws InputError where it cannot be written or another process holds it.
  explicit FolderClaim(const std::filesystem::path& path);
  // The same, but none where another process holds it.
  static std::optional<FolderClaim> attempt(const std::filesystem::path& path);

  FolderClaim(FolderClaim&& other) noexcept;
  FolderClaim& operator=(FolderClaim&&) = delete;
  ~FolderClaim();

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }

  // False where the folder has since been deleted, moved or claimed by another process. The second then throws Error.
  [[nodiscard]] bool is_held() const;
  void require_held() const;

  // Also keeps out the processes that the kernel's lock does not reach: on a file system without locks, or whose locks
  // are local to each machine. It waits for them, so it suits only claims that are all brief.
  void wait_for_other_machines();

  // The files in it, apart from the lock and what killed writers left unfinished.
  [[nodiscard]] std::vector<std::filesystem::path> contents() const;
  void remove_unfinished_files() const;

 private:
  FolderClaim() = default;
  bool acquire(const std::filesystem::path& path);
  void make_folders();

  std::filesystem::path path_;
  std::vector<std::filesystem::path> made_;  // Outermost first.
  int lock_ = -1;
  bool locked_ = false;  // The file system has locks.
  bool marked_busy_ = false;
  ino_t inode_ = 0;  // Of the folder. The open lock file keeps it from being used again.
};

}  // namespace mlptrain
