#pragma once

#include <cstdio>
#include <filesystem>
#include <string_view>

namespace mlptrain {

// A file that appears under its name only when it is whole: written beside it, synced, then renamed.
// It keeps the mode and owner of a file that it replaces. Failures throw Error, naming the file and the cause.
class AtomicFile {
 public:
  // If `beginning` is given, that file becomes the temporary one, and writes are appended to it.
  explicit AtomicFile(std::filesystem::path path, const std::filesystem::path& beginning = {});
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  ~AtomicFile();  // Without a commit, this leaves any earlier file of that name untouched.

  void write(std::string_view bytes);
  void overwrite(long offset, std::string_view bytes);  // After this, the only call allowed is commit.
  void commit();

 private:
  [[noreturn]] void fail() const;

  std::filesystem::path path_, temporary_;
  std::FILE* file_ = nullptr;
  bool committed_ = false;
};

void write_file(const std::filesystem::path& path, std::string_view bytes);

}  // namespace mlptrain
