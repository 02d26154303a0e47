#include "csv/load.hpp"

#include <fmt/core.h>
#include <malloc.h>

#include <algorithm>
#include <set>
#include <utility>

#include "csv/column_choice.hpp"
#include "csv/model_reader.hpp"
#include "mlptrain/error.hpp"
#include "table/words.hpp"

namespace mlptrain {
namespace {

// The first rows leave the last `spare` features empty. Those that stay empty go, and any other is the file's last
// column.
void resolve_spare_columns(TrainingTable& source, std::size_t spare, bool named, bool default_target) {
  std::vector<TableColumn>& columns = source.table.columns;
  auto end = columns.end() - static_cast<std::ptrdiff_t>(source.columns.targets);
  for (; spare > 0 && type_of(end[-1]) == ColumnType::kEmpty; --spare) {
    if (named) source.ignored.insert(source.ignored.begin(), end[-1].name + " (empty)");
    end = columns.erase(end - 1);
  }
  if (default_target) std::rotate(end - static_cast<std::ptrdiff_t>(spare), end, columns.end());
}

// Reads the columns that the options choose in the first file, and joins the same columns of the others to them.
class ChosenColumnsReader {
 public:
  ChosenColumnsReader(const DataOptions& options, int threads)
      : options_(options), threads_(threads), files_(list_files(options.paths)) {
    for (const auto* names :
         {&options.targets, &options.features, &options.ignore, &options.include, &options.keys.time}) {
      expected_.names.insert(expected_.names.end(), names->begin(), names->end());
    }
    if (!options.keys.group.empty()) expected_.names.push_back(options.keys.group);
    std::erase(expected_.names, "none");
  }

  TrainingTable read() && {
    // A file with no rows cannot show what its columns hold, so the choice is left to the next.
    for (const InputFile& file : files_) source_.table.rows == 0 ? read_first(file) : join(file);
    const std::string name = describe_files(options_.paths);
    if (source_.table.rows == 0) throw InputError(fmt::format("{} has a header but no data rows", name));
    for (const std::string& pattern : options_.ignore) {
      if (!found_ignored_.contains(pattern)) {
        throw InputError(fmt::format("no file of {} has a column {}, which --ignore names", name, quote(pattern)));
      }
    }
    if (files_.size() > 1) source_.table.name = name;
    source_.notes = notes_.notes(name);
    source_.files = files_.size();
    return std::move(source_);
  }

 private:
  // Of several files, only some may have a column that is to be ignored.
  std::vector<std::string> ignored_in(const ColumnNames& names) {
    std::vector<std::string> present;
    for (const std::string& pattern : options_.ignore) {
      bool found = files_.size() == 1 || names.has(pattern);
      for (std::size_t i = 0; i < names.size() && !found; ++i) found = matches_pattern(names[i], pattern);
      if (found) present.push_back(*found_ignored_.insert(pattern).first);
    }
    return present;
  }

  Table read_whole(TableReader& reader) {
    reader.read();
    Table table = reader.take();
    notes_.add(table.name, table.rows, reader.notes());
    return table;
  }

  void read_first(const InputFile& file) {
    TableReader reader(file.path, options_.read, expected_, ClosingTotals::kSkipped, threads_);
    const Layout& layout = reader.layout();
    const ColumnNames& names = reader.names();
    KeyColumns keys = with_options({}, options_.keys);
    KeyPlaces places = find_keys(names, keys, options_.keys);
    ChosenColumns chosen = choose_columns(
        names, {options_.targets, options_.features, ignored_in(names), options_.include, places.group, places.time},
        layout.spare_columns);
    if (options_.keys.time.empty()) {
      std::vector<std::size_t> taken = chosen.targets;
      if (places.group) taken.push_back(*places.group);
      places.time = find_timestamp(layout, names, taken);
      keys.time_was_found = true;
    }
    keys.time.clear();
    for (const std::size_t column : places.time) keys.time.push_back(names[column]);
    if (places.group) keys.group = names[*places.group];

    for (const std::size_t column : chosen.features) reader.select(column);
    for (const std::size_t column : chosen.targets) reader.select(column);
    reader.select_keys(places, keys.group_by_file ? file.label : "");
    constexpr std::int64_t kFirstRows = 100;
    reader.read(kFirstRows);
    refuse_too_wide(reader.table(), reader.table().columns.size() - chosen.features.size());
    source_ = {read_whole(reader),
               {chosen.targets.size(), !options_.features.empty(), true, threads_, std::move(chosen.included),
                options_.exact_levels},
               std::move(chosen.ignored),
               {},
               std::move(keys)};
    if (options_.features.empty()) {
      const auto is_spare = [&](std::size_t column) { return column + layout.spare_columns >= names.size(); };
      resolve_spare_columns(source_, std::ranges::count_if(chosen.features, is_spare), layout.header_line > 0,
                            options_.targets.empty());
    }
    first_file_ = source_.table.name;
    // The others are read like the first, as new files are for a model.
    first_format_.text_format.delimiter = source_.table.text_format.delimiter;
    first_format_.text_format.decimal_mark = source_.table.text_format.decimal_mark;
  }

  void join(const InputFile& file) {
    std::vector<std::string> wanted;
    wanted.reserve(source_.table.columns.size());
    for (const TableColumn& column : source_.table.columns) wanted.push_back(column.name);
    TableReader reader(file.path, options_.read, {wanted, &first_format_}, ClosingTotals::kSkipped, threads_);
    const ColumnNames& names = reader.names();
    const std::vector<std::size_t> columns = names.find(wanted, first_file_ + " has");
    const KeyPlaces places = find_keys(names, source_.keys, options_.keys);
    std::set<std::size_t> known(columns.begin(), columns.end());
    for (const std::size_t column : names.find_patterns(ignored_in(names), "--ignore names")) known.insert(column);
    known.insert(places.time.begin(), places.time.end());
    if (places.group) known.insert(*places.group);
    for (std::size_t i = 0; options_.features.empty() && i + reader.layout().spare_columns < names.size(); ++i) {
      if (known.contains(i)) continue;
      throw InputError(
          fmt::format("{} has a column {}, which {} lacks. Leave it out with --ignore, or add it to every file",
                      reader.table().name, quote(names[i]), first_file_));
    }
    for (const std::size_t column : columns) reader.select(column);
    reader.select_keys(places, source_.keys.group_by_file ? file.label : "");
    source_.table.append(read_whole(reader));
    if (source_.table.rows > INT32_MAX) throw InputError("the data has more than 2,147,483,647 rows");
  }

  const DataOptions& options_;
  int threads_;
  std::vector<InputFile> files_;
  Expectation expected_;
  std::set<std::string> found_ignored_;
  std::string first_file_;
  Schema first_format_;
  FileNotes notes_;
  TrainingTable source_;
};

TrainingTable read_model_columns(const Source& source, const Schema& schema, int threads) {
  ModelReader reader(source, schema, Targets::kRequired, threads);
  return {
      reader.read_rest(),   {.targets = schema.targets.size(), .threads = threads}, {}, reader.notes(), reader.keys(),
      reader.files().size()};
}

TrainingSet load(const DataOptions& options, const Schema* fixed, int threads, ColumnRules) {
  const auto reader_of = [&](const std::vector<std::string>& paths) -> std::function<TrainingTable(const Schema&)> {
    if (paths.empty()) return {};
    return [&](const Schema& schema) { return read_model_columns({paths, options.read}, schema, threads); };
  };
  try {
    TrainingTable source =
        fixed ? read_model_columns({options.paths, options.read, options.keys, /*finds_time=*/true}, *fixed, threads)
              : ChosenColumnsReader(options, threads).read();
    TrainingSet set = make_training_set(
        std::move(source), {options.split, fixed, options.read.na, options.read.strict, reader_of(options.test_paths),
                            reader_of(options.val_paths), options.history});
    malloc_trim(0);  // The table's memory would otherwise stay with the process all through training.
    return set;
  } catch (const std::bad_alloc&) {
    throw InputError(fmt::format("{} is too large for host memory", describe_files(options.paths)));
  }
}

}  // namespace

std::vector<std::string> all_paths(const DataOptions& options) {
  std::vector<std::string> paths;
  for (const auto* each : {&options.paths, &options.test_paths, &options.val_paths})
    paths.insert(paths.end(), each->begin(), each->end());
  return paths;
}

TrainingSet load_training_set(const DataOptions& options, const Schema* fixed, int threads) {
  if (std::ranges::count(all_paths(options), "-") > 1) {
    throw InputError("only one of --data, --test-data and --val-data can be standard input");
  }
  if (!options.stored_fingerprint || !can_be_read_twice(list_files(options.paths)) ||
      !can_be_read_twice(list_files(options.test_paths)) || !options.val_paths.empty()) {
    return load(options, fixed, threads, ColumnRules::kCurrent);
  }
  for (const ColumnRules rules : {ColumnRules::kCurrent, ColumnRules::kFirstRelease}) {
    try {
      TrainingSet set = load(options, fixed, threads, rules);
      if (set.fingerprint == options.stored_fingerprint) return set;
    } catch (const InputError&) {  // NOLINT(bugprone-empty-catch): the last attempt reports it.
    }
  }
  return load(options, fixed, threads, ColumnRules::kCurrent);
}

}  // namespace mlptrain
