#include "run/folder_claim.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <fnmatch.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>
#include <utility>

#include "mlptrain/error.hpp"

namespace mlptrain {
namespace {

namespace fs = std::filesystem;

constexpr const char* kLockFile = ".mlptrain.lock";

// AtomicFile's temporary: ".NAME.EXTENSION.PID.tmp".
bool is_unfinished(const fs::path& file) {
  return fnmatch(".*.@(toml|safetensors|json|csv|png|html|pt).+([0-9]).tmp", file.filename().c_str(), FNM_EXTMATCH) ==
         0;
}

[[noreturn]] void unwritable(const fs::path& folder, int error) {
  throw InputError(
      fmt::format("cannot write to the folder {}: {}", folder.string(), std::generic_category().message(error)));
}

bool is_still_named(int file, const fs::path& path) {
  struct stat opened{};
  struct stat named{};
  return fstat(file, &opened) == 0 && stat(path.c_str(), &named) == 0 && opened.st_ino == named.st_ino;
}

}  // namespace

// Delegating makes the destructor run if this throws.
FolderClaim::FolderClaim(const fs::path& path) : FolderClaim() {
  if (!acquire(path)) throw InputError(fmt::format("{} is in use by another mlptrain process", path.string()));
}

std::optional<FolderClaim> FolderClaim::attempt(const fs::path& path) {
  FolderClaim claim;
  if (!claim.acquire(path)) return std::nullopt;
  return claim;
}

FolderClaim::FolderClaim(FolderClaim&& other) noexcept
    : path_(std::move(other.path_)), made_(std::move(other.made_)), lock_(std::exchange(other.lock_, -1)) {}

FolderClaim::~FolderClaim() {
  if (lock_ >= 0) {
    unlink((path_ / kLockFile).c_str());
    close(lock_);
  }
  for (; !made_.empty(); made_.pop_back()) rmdir(made_.back().c_str());
}

void FolderClaim::make_folders() {
  fs::path partial;
  for (const fs::path& part : path_) {
    partial /= part;
    std::error_code ignored;  // mkdir will meet the same trouble.
    if (fs::exists(partial, ignored)) continue;
    if (mkdir(partial.c_str(), 0777) == 0) {
      made_.push_back(partial);
    } else if (errno != EEXIST) {
      unwritable(path_, errno);
    }
  }
}

bool FolderClaim::acquire(const fs::path& path) {
  path_ = path;
  const fs::path lock_path = path_ / kLockFile;
  while (true) {
    make_folders();
    const int file = open(lock_path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    if (file < 0) unwritable(path_, errno);
    // Any other failure means a file system without locks; the run then goes on unlocked.
    const bool taken = flock(file, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
    // The last holder may have removed the file between our open and our lock.
    if (!taken && is_still_named(file, lock_path)) {
      lock_ = file;
      return true;
    }
    close(file);
    if (taken) {
      made_.clear();
      return false;
    }
  }
}

std::vector<fs::path> FolderClaim::contents() const {
  std::vector<fs::path> files;
  for (const fs::directory_entry& file : fs::directory_iterator(path_)) {
    if (file.path().filename() != kLockFile && !is_unfinished(file)) files.push_back(file);
  }
  return files;
}

void FolderClaim::remove_unfinished_files() const {
  for (const fs::directory_entry& file : fs::directory_iterator(path_)) {
    if (is_unfinished(file)) fs::remove(file);
  }
}

}  // namespace mlptrain
