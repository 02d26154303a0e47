#pragma once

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
};

}  // namespace mlptrain
