#include "core/atomic_file.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>
#include <tuple>
#include <utility>

#include "core/process_id.hpp"
#include "mlptrain/error.hpp"

namespace mlptrain {

AtomicFile::AtomicFile(std::filesystem::path path, const std::filesystem::path& beginning)
    : path_(std::move(path)),
      temporary_(path_.parent_path() / fmt::format(".{}.{}.tmp", path_.filename().string(), process_id())) {
  if (!beginning.empty() && std::rename(beginning.c_str(), temporary_.c_str()) != 0) fail();
  file_ = std::fopen(temporary_.c_str(), beginning.empty() ? "wbe" : "abe");
  if (file_ == nullptr) fail();
  // Copy the replaced file's owner and mode. Failure is ignored: it takes root, and a file system that has modes.
  if (struct stat replaced{}; stat(path_.c_str(), &replaced) == 0 && S_ISREG(replaced.st_mode)) {
    if (fchown(fileno(file_), replaced.st_uid, replaced.st_gid) != 0) {
      std::ignore = fchown(fileno(file_), -1, replaced.st_gid);
    }
    fchmod(fileno(file_), replaced.st_mode & ACCESSPERMS);
  }
}

AtomicFile::~AtomicFile() {
  if (file_ != nullptr) std::fclose(file_);
  if (!committed_) unlink(temporary_.c_str());
}

void AtomicFile::write(std::string_view bytes) {
  if (!bytes.empty() && std::fwrite(bytes.data(), bytes.size(), 1, file_) != 1) fail();
}

void AtomicFile::overwrite(long offset, std::string_view bytes) {
  if (std::fseek(file_, offset, SEEK_SET) != 0) fail();
  write(bytes);
}

void AtomicFile::commit() {
  if (std::fflush(file_) != 0 || fsync(fileno(file_)) != 0) fail();
  if (std::fclose(std::exchange(file_, nullptr)) != 0 || std::rename(temporary_.c_str(), path_.c_str()) != 0) fail();
  committed_ = true;
  // Makes the rename itself durable. Some file systems cannot sync a folder, and the file is whole either way.
  const int folder = open((path_.parent_path() / ".").c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (folder >= 0) {
    fsync(folder);
    close(folder);
  }
}

void AtomicFile::fail() const {
  throw Error(fmt::format("cannot write {}: {}", path_.string(), std::generic_category().message(errno)));
}

void write_file(const std::filesystem::path& path, std::string_view bytes) {
  AtomicFile file(path);
  file.write(bytes);
  file.commit();
}

}  // namespace mlptrain
