#include "data/training_set.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <limits>
#include <optional>
#include <utility>

#include "core/setting.hpp"
#include "data/advice.hpp"
#include "data/column_fit.hpp"
#include "data/encoder.hpp"
#include "data/memory.hpp"
#include "data/schema_fit.hpp"
#include "data/split.hpp"
#include "data/words.hpp"
#include "mlptrain/error.hpp"

namespace mlptrain {
namespace {

void describe_columns(const Schema& schema, const std::vector<std::string>& left_out, DataNotes& notes) {
  std::vector<std::string> targets, features;
  for (const Column& column : schema.targets) targets.push_back(column.name);
  for (const Column& column : schema.features) {
    features.push_back(column.name);
    if (column.kind == ColumnKind::kCategory) {
      const bool has_missing = column.levels.back() == missing_level(schema.exact_levels);
      features.back() += fmt::format(" ({}{})", counted(std::ssize(column.levels), "level"),
                                     has_missing ? ", one for missing cells" : "");
    } else if (!column.levels.empty()) {
      features.back() += fmt::format(" (a number, or {})", listed(column.levels));
    }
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
  Builder(TrainingTable source, const SplitOptions& options) : source_(std::move(source)), options_(options) {
    const Table& table = source_.table;
    set_.notes = std::move(source_.notes);
    require_numeric_targets(table, source_.columns.targets);
    rows_ = rows_with_targets(table, table.columns.size() - source_.columns.targets);
    split_ = split_rows(std::ssize(rows_), options, source_.columns.threads);
    if (split_.train.empty()) {
      throw InputError(fmt::format("{} has {} with a target, which leaves none to train on; see {} and {}", table.name,
                                   counted(std::ssize(rows_), "row"), setting("test_fraction"),
                                   setting("val_fraction")));
    }
  }

  const Schema& use(const Schema& schema) {
    describe_columns(schema, {}, set_.notes);
    set_.schema = schema;
    set_.schema.text_format = source_.table.text_format;
    return set_.schema;
  }

  const Schema& fit(const std::vector<std::string>& na) {
    std::vector<RowIndex> train_rows = split_.train;
    for (RowIndex& row : train_rows) row = rows_[row];
    SchemaFit fit = fit_schema(source_.table, train_rows, source_.columns);
    fit.left_out.insert(fit.left_out.end(), source_.ignored.begin(), source_.ignored.end());
    describe_columns(fit.schema, fit.left_out, set_.notes);
    std::ranges::copy(fit.warnings, std::back_inserter(set_.notes.warnings));
    has_timestamp_ = fit.has_timestamp;
    fit.schema.na = na;
    return set_.schema = std::move(fit.schema);
  }

  TrainingSet finish(const std::optional<TrainingTable>& test, bool strict) && {
    Encoder encoder(set_.schema, strict, source_.columns.threads);
    rows_ = encoder.usable_rows(source_.table);
    const std::vector<RowIndex> test_rows = test ? encoder.usable_rows(test->table) : std::vector<RowIndex>();
    if (test && test_rows.empty()) throw InputError(fmt::format("{} has no row with a target", test->table.name));
    reserve(rows_.size() + test_rows.size());
    append(encoder, source_.table, rows_);
    if (test) {
      for (std::size_t i = 0; i < test_rows.size(); ++i) split_.test.push_back(static_cast<RowIndex>(rows_.size() + i));
      append(encoder, test->table, test_rows);
      std::ranges::copy(test->notes.facts, std::back_inserter(set_.notes.facts));
      std::ranges::copy(test->notes.warnings, std::back_inserter(set_.notes.warnings));
    }
    encoder.add_notes(set_.notes);
    warn_of_columns(source_.table, set_.schema, rows_, source_.columns.threads, set_.notes);
    warn_of_repeats(set_.data, split_.train, split_.test, source_.columns.threads, set_.notes);
    const bool holds_out = !split_.test.empty() || !split_.val.empty() || options_.validated_later;
    if (options_.kind == SplitKind::kRandom && holds_out &&
        seems_in_time_order(source_.table, set_.schema, rows_, has_timestamp_)) {
      const bool tests = options_.test_fraction > 0;
      set_.notes.warnings.push_back(fmt::format(
          "The rows seem to be in time order, each much like the one before, so {} will flatter the score. {} {} on "
          "the last rows instead.",
          tests ? "a random split" : "any validation rows picked at random", setting("split", "tail"),
          tests ? "tests" : "validates"));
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
    if (const double usable = usable_memory_bytes(); bytes > usable) refuse_size(source_.table.name, bytes, usable);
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

  TrainingTable source_;
  SplitOptions options_;
  std::vector<RowIndex> rows_;  // Of the table, for each row of the set.
  Split split_;
  bool has_timestamp_ = false;
  TrainingSet set_;
};

}  // namespace

TrainingSet make_training_set(TrainingTable source, const TrainingSetOptions& options) {
  SplitOptions split = options.split;
  if (options.test_table) split.test_fraction = 0;
  source.columns.standardize = split.standardize;
  Builder builder(std::move(source), split);
  const Schema& schema = options.fixed ? builder.use(*options.fixed) : builder.fit(options.na);
  std::optional<TrainingTable> test;
  if (options.test_table) test = options.test_table(schema);
  return std::move(builder).finish(test, options.strict);
}

}  // namespace mlptrain
