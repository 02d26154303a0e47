#include "csv/load.hpp"

#include <fmt/core.h>
#include <malloc.h>

#include <algorithm>
#include <filesystem>
#include <new>
#include <utility>

#include "csv/batch_reader.hpp"
#include "csv/table_reader.hpp"
#include "data/column_choice.hpp"
#include "data/schema_fit.hpp"
#include "mlptrain/error.hpp"

namespace mlptrain {
namespace {

TrainingTable read_whole(TableReader& reader, SchemaOptions columns, int threads) {
  columns.threads = threads;
  reader.read();
  TrainingTable source = {reader.take(), std::move(columns)};
  reader.add_notes(source.notes);
  if (source.table.rows == 0) throw InputError(fmt::format("{} has a header but no data rows", source.table.name));
  return source;
}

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

bool is_file(const std::string& path) {
  std::error_code absent;
  return path != "-" && std::filesystem::is_regular_file(path, absent);
}

TrainingSet load(const DataOptions& options, const Schema* fixed, int threads, ColumnRules rules) {
  TrainingSetOptions set_options = {options.split, fixed, options.read.na, options.read.strict};
  if (!options.test_path.empty()) {
    set_options.test_table = [&](const Schema& schema) {
      return read_model_columns(options.test_path, options.read, schema, threads);
    };
  }
  try {
    TrainingTable source =
        fixed ? read_model_columns(options.path, options.read, *fixed, threads) : read_chosen_columns(options, threads);
    source.columns.rules = rules;
    TrainingSet set = make_training_set(std::move(source), set_options);
    malloc_trim(0);  // The table's memory would otherwise stay with the process all through training.
    return set;
  } catch (const std::bad_alloc&) {
    throw InputError(fmt::format("{} is too large for host memory", options.path));
  }
}

}  // namespace

TrainingTable read_chosen_columns(const DataOptions& options, int threads) {
  Expectation expected;
  for (const auto* names : {&options.targets, &options.features, &options.ignore, &options.include}) {
    expected.names.insert(expected.names.end(), names->begin(), names->end());
  }
  TableReader reader(options.path, options.read, expected, ClosingTotals::kSkipped, threads);
  const Layout& layout = reader.layout();
  ChosenColumns chosen = choose_columns(
      reader.names(), {options.targets, options.features, options.ignore, options.include}, layout.spare_columns);
  for (const std::size_t column : chosen.features) reader.select(column);
  for (const std::size_t column : chosen.targets) reader.select(column);

  constexpr std::int64_t kFirstRows = 100;
  reader.read(kFirstRows);
  refuse_too_wide(reader.table(), chosen.targets.size());
  TrainingTable source = read_whole(reader, {chosen.targets.size(), !options.features.empty()}, threads);
  source.ignored = std::move(chosen.ignored);
  source.columns.included = std::move(chosen.included);
  source.columns.exact_levels = options.exact_levels;
  if (options.features.empty()) {
    const auto is_spare = [&](std::size_t column) { return column + layout.spare_columns >= layout.names.size(); };
    resolve_spare_columns(source, std::ranges::count_if(chosen.features, is_spare), layout.header_line > 0,
                          options.targets.empty());
  }
  return source;
}

TrainingTable read_model_columns(const std::string& path, const ReadOptions& options, const Schema& schema,
                                 int threads) {
  return read_whole(*open_for_schema(path, options, schema, Targets::kRequired, threads), {schema.targets.size()},
                    threads);
}

TrainingSet load_training_set(const DataOptions& options, const Schema* fixed, int threads) {
  if (options.path == "-" && options.test_path == "-") {
    throw InputError("--data and --test-data cannot both be standard input");
  }
  // Only files can be read twice.
  if (!options.stored_fingerprint || fixed != nullptr || !is_file(options.path) ||
      !(options.test_path.empty() || is_file(options.test_path))) {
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
