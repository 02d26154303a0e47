#include "run/folder_claim.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <fnmatch.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <system_error>
#include <thread>
#include <utility>

#include "core/process_id.hpp"
#include "mlptrain/error.hpp"

namespace mlptrain {
namespace {

namespace fs = std::filesystem;

constexpr const char* kLockFile = ".mlptrain.lock";

constexpr const char* kBusyLink = ".mlptrain.busy";  // A symbolic link, whose text is its owner's process_id.

// Whether this is one of AtomicFile's temporary files, named ".NAME.EXTENSION.PROCESS_ID.tmp".
bool is_unfinished(const fs::path& file) {
  constexpr const char* kPattern = ".*.@(toml|safetensors|json|csv|png|html|pt).?(+([0-9a-f])-)+([0-9]).tmp";
  return fnmatch(kPattern, file.filename().c_str(), FNM_EXTMATCH) == 0;
}

// Returns 0 if there is no such file.
ino_t inode_of(const fs::path& path) {
  struct stat status{};
  return stat(path.c_str(), &status) == 0 ? status.st_ino : 0;
}

[[noreturn]] void unwritable(const fs::path& folder, int error) {
  throw InputError(
      fmt::format("cannot write to the folder {}: {}", folder.string(), std::generic_category().message(error)));
}

bool is_still_named(int file, const fs::path& path) {
  struct stat opened{};
  return fstat(file, &opened) == 0 && opened.st_ino == inode_of(path);
}

}  // namespace

// Delegating to the default constructor makes the destructor run if this body throws.
FolderClaim::FolderClaim(const fs::path& path) : FolderClaim() {
  if (!acquire(path)) throw InputError(fmt::format("{} is in use by another mlptrain process", path.string()));
}

std::optional<FolderClaim> FolderClaim::attempt(const fs::path& path) {
  FolderClaim claim;
  if (!claim.acquire(path)) return std::nullopt;
  return claim;
}

FolderClaim::FolderClaim(FolderClaim&& other) noexcept
    : path_(std::move(other.path_)),
      made_(std::move(other.made_)),
      lock_(std::exchange(other.lock_, -1)),
      locked_(other.locked_),
      marked_busy_(std::exchange(other.marked_busy_, false)),
      inode_(other.inode_) {}

FolderClaim::~FolderClaim() {
  if (marked_busy_) unlink((path_ / kBusyLink).c_str());
  if (lock_ >= 0) {
    if (is_still_named(lock_, path_ / kLockFile)) unlink((path_ / kLockFile).c_str());
    close(lock_);
  }
  for (; !made_.empty(); made_.pop_back()) rmdir(made_.back().c_str());
}

void FolderClaim::make_folders() {
  fs::path partial;
  for (const fs::path& part : path_) {
    partial /= part;
    std::error_code ignored;  // Any error here recurs in mkdir, which reports it.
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
    // A failure other than EWOULDBLOCK means a file system without locks; the run then goes on unlocked.
    locked_ = flock(file, LOCK_EX | LOCK_NB) == 0;
    const bool taken = !locked_ && errno == EWOULDBLOCK;
    // The last holder may have removed the file between our open and our lock.
    if (!taken && is_still_named(file, lock_path)) {
      lock_ = file;
      inode_ = inode_of(path_);
      return true;
    }
    close(file);
    if (taken) {
      made_.clear();
      return false;
    }
  }
}

// The claim still holds if the lock file has merely been deleted, as a purge of old files may do.
bool FolderClaim::is_held() const {
  const fs::path lock = path_ / kLockFile;
  return inode_of(path_) == inode_ && (!locked_ || inode_of(lock) == 0 || is_still_named(lock_, lock));
}

void FolderClaim::require_held() const {
  if (is_held()) return;
  throw Error(
      fmt::format("{} was deleted, moved or taken by another run during this one, so nothing more is written there",
                  path_.string()));
}

void FolderClaim::wait_for_other_machines() {
  using namespace std::chrono_literals;
  constexpr auto kPause = 20ms;
  constexpr auto kLongestClaim = 2min;  // An owner that keeps the link longer is taken to have died.
  const fs::path link = path_ / kBusyLink;
  std::string owner;
  for (auto waited = 0ms; !(marked_busy_ = symlink(process_id().c_str(), link.c_str()) == 0) && errno == EEXIST;) {
    std::error_code gone;
    const std::string earlier = std::exchange(owner, fs::read_symlink(link, gone));
    waited = owner == earlier ? waited + kPause : 0ms;
    // The link is read again before it is removed, since its owner may have ended normally and a new one have made it.
    const bool dead = !gone && ((locked_ && is_on_this_machine(owner)) || has_ended(owner));
    if ((dead && fs::read_symlink(link, gone) == owner) || waited > kLongestClaim) unlink(link.c_str());
    if (!dead) std::this_thread::sleep_for(kPause);
  }
}

std::vector<fs::path> FolderClaim::contents() const {
  std::vector<fs::path> files;
  for (const fs::directory_entry& file : fs::directory_iterator(path_)) {
    const fs::path name = file.path().filename();
    if (name != kLockFile && name != kBusyLink && !is_unfinished(file)) files.push_back(file);
  }
  return files;
}

void FolderClaim::remove_unfinished_files() const {
  for (const fs::directory_entry& file : fs::directory_iterator(path_)) {
    if (!is_unfinished(file)) continue;
    // The lock may not exclude the file's writer, so the file is removed only if that has ended or the file is stale.
    const std::string writer = file.path().stem().extension().string().substr(1);
    std::error_code gone;
    const bool stale = file.last_write_time(gone) < fs::file_time_type::clock::now() - std::chrono::hours(1);
    if ((locked_ && is_on_this_machine(writer)) || has_ended(writer) || stale) fs::remove(file);
  }
}

}  // namespace mlptrain
