#include "csv/load.hpp"

#include <fmt/core.h>
#include <malloc.h>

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
  DataNotes notes;
  reader.add_notes(notes);
  Table table = reader.take();
  if (table.rows == 0) throw InputError(fmt::format("{} has a header but no data rows", table.name));
  return {std::move(table), columns, {}, std::move(notes)};
}

}  // namespace

TrainingTable read_chosen_columns(const DataOptions& options, int threads) {
  std::vector<std::string> expected = options.targets;
  expected.insert(expected.end(), options.features.begin(), options.features.end());
  expected.insert(expected.end(), options.ignore.begin(), options.ignore.end());
  TableReader reader(options.path, options.read, expected, threads);
  ChosenColumns chosen = choose_columns(reader.names(), {options.targets, options.features, options.ignore});
  for (const std::size_t column : chosen.features) reader.select(column);
  for (const std::size_t column : chosen.targets) reader.select(column);

  constexpr std::int64_t kFirstRows = 100;
  reader.read(kFirstRows);
  refuse_too_wide(reader.table(), chosen.targets.size());
  TrainingTable source = read_whole(reader, {chosen.targets.size(), !options.features.empty()}, threads);
  source.ignored = std::move(chosen.ignored);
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
  TrainingSetOptions set_options = {options.split, fixed, options.read.na, options.read.strict};
  if (!options.test_path.empty()) {
    set_options.test_table = [&](const Schema& schema) {
      return read_model_columns(options.test_path, options.read, schema, threads);
    };
  }
  try {
    TrainingSet set = make_training_set(
        fixed ? read_model_columns(options.path, options.read, *fixed, threads) : read_chosen_columns(options, threads),
        set_options);
    malloc_trim(0);  // The table's blocks would otherwise stay with the process all through training.
    return set;
  } catch (const std::bad_alloc&) {
    throw InputError(fmt::format("{} is too large for host memory", options.path));
  }
}

}  // namespace mlptrain
