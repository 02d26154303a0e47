// Loaded into the program with LD_PRELOAD, to count what it does and to break its writes from outside.
//   SHIM_COUNTS=FILE  at exit, writes the counts there as JSON
//   SHIM_FAIL=N       the Nth write fails as on a full disk; with SHIM_STAY_FULL set, so do all later ones
//   SHIM_KILL=N       SIGKILL just before the Nth rename
//   SHIM_SIGNAL=S     that signal in place of SIGKILL
//   SHIM_TICK=NS      the steady clock advances by so much at each reading, so a run on one thread repeats exactly
//   SHIM_KILL_EVENT=N SIGKILL at the Nth event, which is a write or a reading of that clock
//   SHIM_NO_FLOCK=1   flock fails, as on a file system without locks
// A "write" is the first fwrite to a file, an fsync of a file, a rename, or a write to a descriptor above 2.
#include <dlfcn.h>
#include <pthread.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <filesystem>

#define EXPORTED extern "C" __attribute__((visibility("default")))
#define REAL(name) reinterpret_cast<decltype(&::name)>(dlsym(RTLD_NEXT, #name))  // NOLINT(bugprone-macro-parentheses)

namespace {

std::atomic<long> events = 0, ticks = 0, writes = 0, renames = 0, bytes_written = 0, most_threads = 1;

long setting(const char* name, long otherwise = 0) {
  const char* text = std::getenv(name);
  return text != nullptr ? std::strtol(text, nullptr, 10) : otherwise;
}

void count_event() {
  if (++events == setting("SHIM_KILL_EVENT")) std::raise(SIGKILL);
}

bool write_fails() {
  count_event();
  const long number = ++writes;
  const long first = setting("SHIM_FAIL");
  const bool fails = number == first || (setting("SHIM_STAY_FULL") != 0 && number > first);
  if (fails) errno = ENOSPC;
  return fails;
}

__attribute__((destructor)) void write_counts() {
  const char* path = std::getenv("SHIM_COUNTS");
  std::FILE* file = path != nullptr ? std::fopen(path, "w") : nullptr;
  if (file == nullptr) return;
  std::fprintf(file, R"({"writes": %ld, "renames": %ld, "bytes": %ld, "threads": %ld, "events": %ld})", writes.load(),
               renames.load(), bytes_written.load(), most_threads.load(), events.load());
  std::fclose(file);
}

}  // namespace

EXPORTED std::size_t fwrite(const void* data, std::size_t size, std::size_t count, std::FILE* file) {
  static const auto real = REAL(fwrite);
  if (fileno(file) > STDERR_FILENO) {
    if (std::ftell(file) == 0 && write_fails()) return 0;
    bytes_written += static_cast<long>(size * count);
  }
  return real(data, size, count, file);
}

EXPORTED ssize_t write(int descriptor, const void* data, std::size_t size) {
  if (descriptor > STDERR_FILENO) {
    if (write_fails()) return -1;
    bytes_written += static_cast<long>(size);
  }
  return REAL(write)(descriptor, data, size);
}

// Does not sync: no test cuts the power, and waiting for the disk would take most of their time.
EXPORTED int fsync(int descriptor) {
  struct stat status{};
  return fstat(descriptor, &status) == 0 && S_ISREG(status.st_mode) && write_fails() ? -1 : 0;
}

EXPORTED int rename(const char* from, const char* to) noexcept {
  if (++renames == setting("SHIM_KILL")) std::raise(static_cast<int>(setting("SHIM_SIGNAL", SIGKILL)));
  return write_fails() ? -1 : REAL(rename)(from, to);
}

EXPORTED int flock(int descriptor, int operation) noexcept {
  if (setting("SHIM_NO_FLOCK") == 0) return REAL(flock)(descriptor, operation);
  errno = ENOSYS;
  return -1;
}

EXPORTED int clock_gettime(clockid_t clock, timespec* time) noexcept {
  static const auto real = REAL(clock_gettime);
  static const long tick = setting("SHIM_TICK");
  if (tick == 0 || clock != CLOCK_MONOTONIC) return real(clock, time);
  count_event();
  constexpr long kSecond = 1'000'000'000;
  const long now = ++ticks * tick;
  *time = {now / kSecond, now % kSecond};
  return 0;
}

EXPORTED int pthread_create(pthread_t* thread, const pthread_attr_t* attributes, void* (*start)(void*),
                            void* argument) noexcept {
  const int result = REAL(pthread_create)(thread, attributes, start, argument);
  std::error_code ignored;
  const long alive = std::distance(std::filesystem::directory_iterator("/proc/self/task", ignored), {});
  most_threads = std::max({most_threads.load(), alive, 2L});
  return result;
}
