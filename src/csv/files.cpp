#include "csv/files.hpp"

#include <fmt/core.h>
#include <fnmatch.h>

#include <algorithm>
#include <filesystem>
#include <map>
#include <set>

#include "csv/table_reader.hpp"
#include "csv/typed_file.hpp"
#include "mlptrain/error.hpp"
#include "table/words.hpp"

namespace mlptrain {
namespace {

namespace fs = std::filesystem;

// Goes by the name's extension, and passes over hidden files, spreadsheets' lock files, READMEs and licences.
bool is_table(const std::string& name) {
  const auto matches = [&](const char* pattern) {
    return fnmatch(pattern, name.c_str(), FNM_EXTMATCH | FNM_CASEFOLD) == 0;
  };
  return (matches("*.@(csv|tsv|tab|txt|dat|lvm)?(.gz)") || is_typed_file(name)) &&
         !matches("@(.|~$|readme|license|licence)*");
}

std::string with_padded_numbers(std::string_view name) {
  constexpr std::size_t kWidth = 20;
  std::string padded;
  while (!name.empty()) {
    const std::size_t digits = std::min(name.find_first_not_of("0123456789"), name.size());
    padded.append(digits > 0 && digits < kWidth ? kWidth - digits : 0, '0')
        .append(name.substr(0, std::max<std::size_t>(digits, 1)));
    name.remove_prefix(std::max<std::size_t>(digits, 1));
  }
  return padded;
}

std::vector<std::string> tables_in(const std::string& folder) {
  std::vector<std::string> paths;
  std::error_code failure;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, failure)) {
    std::error_code unknown;
    if (!is_table(entry.path().filename()) || entry.is_directory(unknown)) continue;
    if (entry.is_other(unknown)) {
      throw InputError(fmt::format(
          "{} is a pipe or a device, and reading it might never end. Name it by itself, or move it out of the folder",
          entry.path().string()));
    }
    paths.push_back(entry.path());
  }
  if (failure) throw InputError(fmt::format("cannot read {}: {}", folder, failure.message()));
  if (paths.empty()) {
    throw InputError(
        fmt::format("the folder {} holds no table: no file ends in .csv, .tsv, .tab, .txt, .dat or .lvm", folder));
  }
  // Numbers in the names count as numbers, so that run10 follows run9.
  std::ranges::sort(paths, {}, [](const std::string& path) { return std::pair(with_padded_numbers(path), path); });
  return paths;
}

}  // namespace

std::vector<InputFile> list_files(const std::vector<std::string>& paths) {
  std::vector<InputFile> files;
  std::set<fs::path> seen;
  std::map<std::string, int> uses;
  for (const std::string& path : paths) {
    std::error_code absent;  // A missing file is reported later, when it is read.
    for (const std::string& file :
         path != "-" && fs::is_directory(path, absent) ? tables_in(path) : std::vector{path}) {
      const fs::path real = fs::canonical(file, absent);
      if (!seen.insert(absent ? fs::path(file) : real).second) throw InputError(fmt::format("{} is given twice", file));
      files.push_back({file, file == "-" ? "standard input" : fs::path(file).filename(),
                       static_cast<std::size_t>(&path - paths.data())});
      ++uses[files.back().label];
    }
  }
  for (InputFile& file : files) {
    if (uses[file.label] > 1) file.label = file.path;
    if (is_utf8(file.label)) continue;
    std::string escaped;  // The label goes into JSON and HTML, which must be valid UTF-8.
    for (const unsigned char c : file.label)
      escaped += c < 0x80 ? std::string(1, static_cast<char>(c)) : fmt::format("%{:02X}", c);
    file.label = escaped;
  }
  return files;
}

bool can_be_read_twice(const std::vector<InputFile>& files) {
  std::error_code absent;
  return std::ranges::all_of(
      files, [&](const InputFile& file) { return file.path != "-" && fs::is_regular_file(file.path, absent); });
}

std::string describe_files(const std::vector<std::string>& paths) {
  const std::string first = paths.front() == "-" ? "standard input" : paths.front();
  return paths.size() == 1 ? first : fmt::format("{} and {} more", first, paths.size() - 1);
}

Sources file_sources(const std::vector<std::string>& paths, const ReadOptions& options, int threads) {
  const std::vector<InputFile> files = list_files(paths);
  Sources sources = {describe_files(paths), {}, {}, can_be_read_twice(files)};
  for (const InputFile& file : files) {
    sources.labels.push_back(file.label);
    sources.folders.push_back(file.named_by);
  }
  sources.open = [files, options, threads](std::size_t index,
                                           const Expectation& expected) -> std::unique_ptr<TableSource> {
    const std::string& path = files[index].path;
    if (is_typed_file(path)) return open_typed_file(path, options, expected);
    ReadOptions own = options;
    if (own.encoding.empty())
      own.encoding = expected.model != nullptr ? expected.model->text_format.encoding : TextFormat().encoding;
    return std::make_unique<TableReader>(LineReader(path, own.encoding), own, expected, threads);
  };
  return sources;
}

}  // namespace mlptrain
