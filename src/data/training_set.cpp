// The whole way from a file to a training set: find the table, type the columns, split, encode.
#include "data/training_set.hpp"

#include <fmt/core.h>
#include <malloc.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <new>
#include <set>
#include <utility>

#include "data/advice.hpp"
#include "data/batch_reader.hpp"
#include "data/column_type.hpp"
#include "data/encoder.hpp"
#include "data/memory.hpp"
#include "data/schema_fit.hpp"
#include "data/split.hpp"
#include "data/table_reader.hpp"
#include "data/words.hpp"
#include "mlptrain/error.hpp"

namespace mlptrain {
namespace {

// A table of possible features and then the targets, and what is known of it.
struct Source {
  Table table;
  FitOptions fit;
  std::vector<std::string> ignored = {};
  DataNotes notes = {};
};

Table read_whole(TableReader& reader, DataNotes& notes) {
  reader.read();
  reader.add_notes(notes);
  Table table = reader.take();
  if (table.rows == 0) throw InputError(fmt::format("{} has a header but no data rows", table.file));
  return table;
}

Source read_chosen_columns(const DataOptions& options) {
  std::vector<std::string> expected = options.targets;
  expected.insert(expected.end(), options.features.begin(), options.features.end());
  expected.insert(expected.end(), options.ignore.begin(), options.ignore.end());
  TableReader reader(options.path, options.read, expected);
  const ColumnNames& names = reader.names();

  Source source;
  std::set<std::size_t> ignored;
  for (const std::size_t column : names.find(options.ignore, "--ignore names")) {
    ignored.insert(column);
    source.ignored.push_back(names[column] + " (--ignore)");
  }
  std::vector<std::size_t> others;
  for (std::size_t column = 0; column < names.size(); ++column) {
    if (!ignored.contains(column)) others.push_back(column);
  }
  if (others.empty()) throw InputError("--ignore leaves no column");
  const std::vector<std::size_t> targets =
      options.targets.empty() ? std::vector{others.back()} : names.find(options.targets, "--target names");
  std::vector<std::size_t> features =
      options.features.empty() ? others : names.find(options.features, "--features names");
  for (const std::size_t target : targets) {
    const bool listed_as_feature = std::erase(features, target) > 0 && !options.features.empty();
    if (listed_as_feature || ignored.contains(target)) {
      throw InputError(fmt::format("column {} is the target, so it cannot be in {}; --target chooses another",
                                   quote(names[target]), listed_as_feature ? "--features" : "--ignore"));
    }
  }
  for (const std::size_t column : features) {
    if (!ignored.contains(column)) reader.select(column);
  }
  for (const std::size_t column : targets) reader.select(column);

  constexpr std::int64_t kFirstRows = 100;
  reader.read(kFirstRows);
  refuse_too_wide(reader.table(), targets.size());
  source.table = read_whole(reader, source.notes);
  source.fit = {targets.size(), !options.features.empty(), options.split.standardize};
  return source;
}

Source read_model_columns(const std::string& path, const ReadOptions& options, const Schema& schema) {
  Source source;
  source.table = read_whole(*open_for_schema(path, options, schema, Targets::kRequired), source.notes);
  source.fit.targets = schema.targets.size();
  return source;
}

void describe_columns(const Schema& schema, const std::vector<std::string>& left_out, DataNotes& notes) {
  std::vector<std::string> targets, features;
  for (const Column& column : schema.targets) targets.push_back(column.name);
  for (const Column& column : schema.features) {
    features.push_back(column.name);
    if (!column.levels.empty()) features.back() += fmt::format(" ({})", counted(std::ssize(column.levels), "level"));
  }
  const bool expanded = schema.inputs() != std::ssize(features);
  notes.facts.push_back(fmt::format("Target{}: {}.", targets.size() > 1 ? "s" : "", listed(targets)));
  notes.facts.push_back(fmt::format("{}{}: {}.", counted(std::ssize(features), "feature"),
                                    expanded ? ", as " + counted(schema.inputs(), "input") : "", listed(features)));
  if (!left_out.empty()) notes.facts.push_back(fmt::format("Left out: {}.", listed(left_out)));
}

// Builds a training set from one table, and perhaps a second that holds the test rows.
class Builder {
 public:
  Builder(Source source, const SplitOptions& options) : source_(std::move(source)), options_(options) {
    const Table& table = source_.table;
    set_.notes = std::move(source_.notes);
    require_numeric_targets(table, source_.fit.targets);
    rows_ = rows_with_targets(table, table.columns.size() - source_.fit.targets);
    split_ = split_rows(std::ssize(rows_), options);
    if (split_.train.empty()) {
      throw InputError(
          fmt::format("{} has {} with a target, which leaves none to train on; see --test-fraction and "
                      "--val-fraction",
                      table.file, counted(std::ssize(rows_), "row")));
    }
  }

  const Schema& use(const Schema& schema) {
    describe_columns(schema, {}, set_.notes);
    return set_.schema = schema;
  }

  const Schema& fit(const std::vector<std::string>& na) {
    std::vector<RowIndex> train_rows = split_.train;
    for (RowIndex& row : train_rows) row = rows_[row];
    SchemaFit fit = fit_schema(source_.table, train_rows, source_.fit);
    fit.left_out.insert(fit.left_out.end(), source_.ignored.begin(), source_.ignored.end());
    describe_columns(fit.schema, fit.left_out, set_.notes);
    has_timestamp_ = fit.has_timestamp;
    fit.schema.na = na;
    return set_.schema = std::move(fit.schema);
  }

  TrainingSet finish(const std::optional<Source>& test, bool strict) && {
    Encoder encoder(set_.schema, strict);
    rows_ = encoder.usable_rows(source_.table);
    const std::vector<RowIndex> test_rows = test ? encoder.usable_rows(test->table) : std::vector<RowIndex>();
    if (test && test_rows.empty()) throw InputError(fmt::format("{} has no row with a target", test->table.file));
    reserve(rows_.size() + test_rows.size());
    append(encoder, source_.table, rows_);
    if (test) {
      for (std::size_t i = 0; i < test_rows.size(); ++i) split_.test.push_back(static_cast<RowIndex>(rows_.size() + i));
      append(encoder, test->table, test_rows);
      std::ranges::copy(test->notes.facts, std::back_inserter(set_.notes.facts));
      std::ranges::copy(test->notes.warnings, std::back_inserter(set_.notes.warnings));
    }
    encoder.add_notes(set_.notes);
    warn_of_columns(source_.table, set_.schema, rows_, set_.notes);
    if (options_.kind == SplitKind::kRandom && options_.test_fraction > 0) {
      warn_of_time_order(source_.table, set_.schema, rows_, has_timestamp_, set_.notes);
    }
    set_.dropped_rows = encoder.dropped_rows();
    set_.fingerprint = encoder.fingerprint();
    set_.train = make_row_list(std::move(split_.train));
    set_.val = make_row_list(std::move(split_.val));
    set_.test = make_row_list(std::move(split_.test));
    return std::move(set_);
  }

 private:
  void reserve(std::size_t rows) {
    if (rows > std::numeric_limits<RowIndex>::max()) throw InputError("the data has more than 2,147,483,647 rows");
    const std::size_t inputs = set_.schema.inputs(), targets = set_.schema.targets.size();
    const auto bytes = static_cast<double>(rows * ((inputs + targets + 1) * sizeof(float) + targets * sizeof(double)));
    if (const double usable = usable_memory_bytes(); bytes > usable) refuse_size(source_.table.file, bytes, usable);
    set_.data.x.reserve(rows * inputs);
    prefer_huge_pages(set_.data.x.data(), rows * inputs * sizeof(float));
    set_.data.y.reserve(rows * targets);
    set_.actual.reserve(rows * targets);
    set_.source_rows.reserve(rows);
  }

  void append(Encoder& encoder, const Table& table, std::span<const RowIndex> rows) {
    encoder.encode(table, rows, set_.data, set_.actual);
    for (const RowIndex row : rows) set_.source_rows.push_back(row + 1);
  }

  Source source_;
  SplitOptions options_;
  std::vector<RowIndex> rows_;  // Of the table, for each row of the set.
  Split split_;
  bool has_timestamp_ = false;
  TrainingSet set_;
};

TrainingSet load(const DataOptions& options, const Schema* fixed) {
  SplitOptions split = options.split;
  if (!options.test_path.empty()) split.test_fraction = 0;
  Builder builder(fixed ? read_model_columns(options.path, options.read, *fixed) : read_chosen_columns(options), split);
  const Schema& schema = fixed ? builder.use(*fixed) : builder.fit(options.read.na);
  std::optional<Source> test;
  if (!options.test_path.empty()) test = read_model_columns(options.test_path, options.read, schema);
  return std::move(builder).finish(test, options.read.strict);
}

void add_columns(Table& table, std::span<const double> values, const std::vector<std::string>& names) {
  for (std::size_t i = 0; i < names.size(); ++i) {
    TableColumn& column = table.columns.emplace_back();
    column.name = names[i];
    for (std::size_t at = i; at < values.size(); at += names.size()) {
      const bool finite = std::isfinite(values[at]);
      column.cells.push_back(finite ? values[at] : word_cell(0));
      ++column.seen(finite ? CellKind::kNumber : CellKind::kMissing).count;
    }
  }
}

}  // namespace

TrainingSet load_training_set(const DataOptions& options, const Schema* fixed) {
  check_split_options(options.split);
  if (options.path == "-" && options.test_path == "-") {
    throw InputError("--data and --test-data cannot both be standard input");
  }
  try {
    TrainingSet set = load(options, fixed);
    malloc_trim(0);  // The table's blocks would otherwise stay with the process all through training.
    return set;
  } catch (const std::bad_alloc&) {
    throw InputError(fmt::format("{} is too large for host memory", options.path));
  }
}

TrainingSet make_training_set(std::span<const double> x, std::span<const double> y,
                              const std::vector<std::string>& feature_names,
                              const std::vector<std::string>& target_names, const SplitOptions& options) {
  check_split_options(options);
  if (feature_names.empty() || target_names.empty()) throw InputError("the data needs a feature and a target");
  const std::size_t rows = x.size() / feature_names.size();
  if (rows == 0 || rows > std::numeric_limits<RowIndex>::max() || x.size() != rows * feature_names.size() ||
      y.size() != rows * target_names.size()) {
    throw InputError(
        fmt::format("{} feature values and {} target values do not make the same rows of {} and {} columns", x.size(),
                    y.size(), feature_names.size(), target_names.size()));
  }
  Source source = {{"the data", 0, static_cast<std::int64_t>(rows), {}},
                   {target_names.size(), true, options.standardize}};
  add_columns(source.table, x, feature_names);
  add_columns(source.table, y, target_names);
  Builder builder(std::move(source), options);
  builder.fit({});
  return std::move(builder).finish(std::nullopt, false);
}

}  // namespace mlptrain
