#include "csv/converter.hpp"

#include <fmt/core.h>
#include <fnmatch.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <fstream>
#include <iterator>

#include "mlptrain/error.hpp"
#include "table/words.hpp"

namespace mlptrain {
namespace {

const char* converting_python() { return std::getenv("MLPTRAIN_PACKAGE_PYTHON"); }

}  // namespace

bool can_convert(const std::string& path) {
  return converting_python() != nullptr &&
         fnmatch("*.@(parquet|pq|xlsx|xlsm|xls|ods)", path.c_str(), FNM_EXTMATCH | FNM_CASEFOLD) == 0;
}

int convert_to_csv(const std::string& path) {
  const int table = memfd_create("table", MFD_CLOEXEC), messages = memfd_create("messages", MFD_CLOEXEC);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, table, STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, messages, STDERR_FILENO);
  // With -m, a folder named mlptrain in the working directory would be taken for the package.
  const std::array<const char*, 5> arguments = {
      converting_python(), "-c",
      "import sys; sys.path[:] = filter(None, sys.path); from mlptrain._convert import main; main()", path.c_str(),
      nullptr};
  pid_t child = 0;
  int status = -1;
  if (posix_spawn(&child, arguments[0], &actions, nullptr, const_cast<char* const*>(arguments.data()), environ) == 0) {
    TEMP_FAILURE_RETRY(waitpid(child, &status, 0));
  }
  posix_spawn_file_actions_destroy(&actions);
  std::ifstream said(fmt::format("/proc/self/fd/{}", messages));
  const std::string cause(std::istreambuf_iterator<char>(said), {});
  close(messages);
  if (status == 0 && lseek(table, 0, SEEK_SET) == 0) return table;
  close(table);
  throw InputError(
      fmt::format("cannot read {}: {}", path, cause.empty() ? "Python could not convert it" : trim(cause)));
}

}  // namespace mlptrain
