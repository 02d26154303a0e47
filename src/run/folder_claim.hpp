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
  // As the constructor, but returns nothing if another process holds the folder.
  static std::optional<FolderClaim> attempt(const std::filesystem::path& path);

  FolderClaim(FolderClaim&& other) noexcept;
  FolderClaim& operator=(FolderClaim&&) = delete;
  ~FolderClaim();

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }

  // is_held is false, and require_held throws Error, once the folder is deleted, moved or claimed by another process.
  [[nodiscard]] bool is_held() const;
  void require_held() const;

  // Also keeps out the processes that the kernel's lock does not reach: on a file system without locks, or whose locks
  // are local to each machine. It waits for them, so it suits only claims that are all brief.
  void wait_for_other_machines();

  // Lists the folder's files, apart from the lock and the temporary files that killed writers left.
  [[nodiscard]] std::vector<std::filesystem::path> contents() const;
  void remove_unfinished_files() const;

 private:
  FolderClaim() = default;
  bool acquire(const std::filesystem::path& path);
  void make_folders();

  std::filesystem::path path_;
  std::vector<std::filesystem::path> made_;  // The folders made for this claim, outermost first.
  int lock_ = -1;
  bool locked_ = false;  // False on a file system without locks.
  bool marked_busy_ = false;
  ino_t inode_ = 0;  // The folder's inode, which cannot be reused while the lock file in it is open.
};

}  // namespace mlptrain
