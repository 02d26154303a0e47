#include "csv/typed_file.hpp"

#include <fmt/core.h>
#include <fnmatch.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <deque>
#include <fstream>
#include <iterator>

#include "table/view_source.hpp"
#include "table/words.hpp"

namespace mlptrain {
namespace {

const char* package_python() { return std::getenv("MLPTRAIN_PACKAGE_PYTHON"); }

// Runs python/mlptrain/_files.py on the file, and returns what that wrote.
std::ifstream decode_in_python(const std::string& path, const ReadOptions& options) {
  const int columns = memfd_create("columns", MFD_CLOEXEC), messages = memfd_create("messages", MFD_CLOEXEC);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, columns, STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, messages, STDERR_FILENO);
  const std::string header_row = options.header_row ? std::to_string(*options.header_row) : "";
  // With -m, a folder named mlptrain in the working directory would be taken for the package.
  const std::array<const char*, 6> arguments = {
      package_python(),
      "-c",
      "import sys; sys.path[:] = filter(None, sys.path); from mlptrain._files import main; main()",
      path.c_str(),
      header_row.c_str(),
      nullptr};
  pid_t child = 0;
  int status = -1;
  if (posix_spawn(&child, arguments[0], &actions, nullptr, const_cast<char* const*>(arguments.data()), environ) == 0) {
    TEMP_FAILURE_RETRY(waitpid(child, &status, 0));
  }
  posix_spawn_file_actions_destroy(&actions);
  std::ifstream written(fmt::format("/proc/self/fd/{}", columns)), said(fmt::format("/proc/self/fd/{}", messages));
  close(columns);
  close(messages);
  if (status == 0) return written;
  const std::string cause(std::istreambuf_iterator<char>(said), {});
  throw InputError(fmt::format("cannot read {}: {}", path, cause.empty() ? "Python could not decode it" : trim(cause)));
}

// Python writes each array or text as its size in bytes, and then those bytes.
template <class Values>
Values read_array(std::istream& stream) {
  std::uint64_t bytes = 0;
  stream.read(reinterpret_cast<char*>(&bytes), sizeof bytes);
  Values values(bytes / sizeof(typename Values::value_type), 0);
  stream.read(reinterpret_cast<char*>(values.data()), static_cast<std::streamsize>(bytes));
  return values;
}

// A column is its name, its kind, and then the arrays of that kind.
struct TypedColumn {
  explicit TypedColumn(std::istream& stream)
      : name(read_array<std::string>(stream)), kind(read_array<std::string>(stream)) {
    if (is_text()) {
      codes = read_array<std::vector<std::int32_t>>(stream);
      labels.resize(read_array<std::vector<std::int32_t>>(stream).at(0));
      for (std::string& label : labels) label = read_array<std::string>(stream);
    } else {
      numbers = read_array<std::vector<double>>(stream);
      utc_offsets = read_array<std::vector<double>>(stream);
      zone = read_array<std::string>(stream);
    }
  }

  [[nodiscard]] bool is_text() const { return kind == "text" || kind == "levels"; }

  [[nodiscard]] ColumnView view() const {
    if (is_text()) return {name, Categories{codes, labels, kind == "levels"}};
    return kind == "time" ? ColumnView{name, Timestamps{numbers, utc_offsets, zone}}
                          : ColumnView{name, Strided(numbers)};
  }

  std::string name, kind, zone;
  std::vector<double> numbers, utc_offsets;
  std::vector<std::int32_t> codes;
  std::vector<std::string> labels;
};

}  // namespace

bool is_typed_file(const std::string& path) {
  return package_python() != nullptr &&
         fnmatch("*.@(parquet|pq|xlsx|xlsm|xls|ods)", path.c_str(), FNM_EXTMATCH | FNM_CASEFOLD) == 0;
}

std::unique_ptr<TableSource> open_typed_file(const std::string& path, const ReadOptions& options,
                                             const Expectation& expected) {
  std::ifstream stream = decode_in_python(path, options);
  const auto skipped = read_array<std::string>(stream);
  const auto columns = std::make_shared<std::deque<TypedColumn>>();
  TableView table;
  while (stream.peek() != EOF) table.push_back(columns->emplace_back(stream).view());
  if (!options.names.empty() && options.names.size() != table.size()) {
    throw InputError(fmt::format("{} has {} columns, and --names gives {}", path, table.size(), options.names.size()));
  }
  for (std::size_t i = 0; i < options.names.size(); ++i) table[i].name = options.names[i];
  return make_view_source(path, std::move(table), expected.na, columns, skipped);
}

}  // namespace mlptrain
