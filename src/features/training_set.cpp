#include "features/training_set.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <limits>
#include <numeric>
#include <optional>
#include <set>
#include <utility>

#include "core/setting.hpp"
#include "features/advice.hpp"
#include "features/encoder.hpp"
#include "features/log_advice.hpp"
#include "features/schema_fit.hpp"
#include "mlptrain/error.hpp"
#include "split/split.hpp"
#include "table/hash.hpp"
#include "table/keys.hpp"
#include "table/memory.hpp"
#include "table/words.hpp"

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
  const std::int64_t inputs = std::transform_reduce(schema.features.begin(), schema.features.end(), 0, std::plus(),
                                                    [](const Column& column) { return column.scaling.size(); });
  const bool expanded = inputs != std::ssize(features);
  notes.facts.push_back(fmt::format("Target{}: {}.", targets.size() > 1 ? "s" : "", listed(targets)));
  notes.facts.push_back(fmt::format("{}{}: {}.", counted(std::ssize(features), "feature"),
                                    expanded ? ", as " + counted(inputs, "input") : "", listed(features)));
  if (!left_out.empty()) notes.facts.push_back(fmt::format("Left out: {}.", listed(left_out)));
}

void append_notes(const DataNotes& more, DataNotes& notes) {
  std::ranges::copy(more.facts, std::back_inserter(notes.facts));
  std::ranges::copy(more.warnings, std::back_inserter(notes.warnings));
}

// A table whose keys have been read, and those of its rows that have targets.
struct Part {
  Part(TrainingTable from, TimeUse use)
      : source(std::move(from)),
        reader(source.keys, use, source.columns.threads),
        rows(rows_with_targets(source.table, source.table.columns.size() - source.columns.targets)) {
    reader.read(source.table);
    source.table.group_cells = {};
    reader.add_notes(source.notes);
  }

  [[nodiscard]] bool has_dates() const { return reader.time_format() && reader.time_format()->kind == TimeKind::kDate; }

  // Numbers the groups in the order of their names, so that how they are interleaved does not change the split.
  void append_groups(std::vector<std::int32_t>& groups, std::vector<std::string>& names) const {
    const std::vector<std::string>& own = reader.group_names();
    std::vector<std::int32_t> by_name(own.size()), number_of(own.size());
    std::iota(by_name.begin(), by_name.end(), 0);
    std::ranges::sort(by_name, {}, [&](std::int32_t group) { return std::string_view(own[group]); });
    for (const std::int32_t group : by_name) {
      number_of[group] = static_cast<std::int32_t>(names.size());
      names.push_back(own[group]);
    }
    if (own.empty()) names.push_back(source.table.name);
    for (const RowIndex row : rows) {
      groups.push_back(own.empty() ? static_cast<std::int32_t>(names.size() - 1)
                                   : number_of[source.table.keys.groups[row]]);
    }
  }

  // Only dates can say which of two groups is the later.
  [[nodiscard]] std::vector<double> recency() const {
    const RowKeys& keys = source.table.keys;
    if (keys.groups.empty() ? keys.sequence.empty() : !has_dates()) return {};
    std::vector<double> of_row = keys.times, result;
    for (std::size_t place = 0; keys.groups.empty() && place < keys.sequence.size(); ++place)
      of_row[keys.sequence[place]] = static_cast<double>(place);
    result.reserve(rows.size());
    for (const RowIndex row : rows) result.push_back(of_row[row]);
    return result;
  }

  TrainingTable source;
  KeyReader reader;
  std::vector<RowIndex> rows;
};

// Builds a training set from one table, and perhaps others that hold the test and the validation rows.
class Builder {
 public:
  Builder(TrainingTable source, const TrainingSetOptions& options, const SplitOptions& split, TimeUse use)
      : main_(std::move(source), use),
        options_(options),
        split_options_(split),
        threads_(main_.source.columns.threads) {
    set_.notes = std::move(main_.source.notes);
    if (main_.source.keys.has_groups()) main_.append_groups(set_.keys.groups, set_.group_names);
    set_.keys.recency = main_.recency();
    split_ = split_rows(std::ssize(main_.rows), set_.keys, split, threads_);
    if (!split_.train.empty()) return;
    const std::set<std::int32_t> groups(set_.keys.groups.begin(), set_.keys.groups.end());
    throw InputError(
        fmt::format("{} has {} with a target, which {}leaves none to train on; see {} and {}", table().name,
                    groups.empty() ? counted(std::ssize(main_.rows), "row") : counted(std::ssize(groups), "group"),
                    groups.empty() ? "" : "is too few to split: holding out whole groups ", setting("test_fraction"),
                    setting(split.calibrate > 0 ? "calibrate" : "val_fraction")));
  }

  TrainingSet build() && {
    options_.fixed != nullptr ? use_schema(*options_.fixed) : fit();
    std::optional<Part> test, val;
    if (options_.test_table) test.emplace(options_.test_table(set_.schema), time_use_of(set_.schema));
    if (options_.val_table) val.emplace(options_.val_table(set_.schema), time_use_of(set_.schema));
    reserve(main_.rows.size() + (test ? test->rows.size() : 0) + (val ? val->rows.size() : 0));

    Encoder encoder(set_.schema, options_.strict, threads_);
    append(encoder, main_);
    for (std::size_t i = 0; !table().keys.times.empty() && i < split_.test.size(); ++i)
      set_.test_times.push_back(table().time_cells[main_.rows[split_.test[i]]]);
    if (test) append_held_out(encoder, *test, split_.test);
    for (std::size_t i = 0; test && !test->source.table.keys.times.empty() && i < test->rows.size(); ++i)
      set_.test_times.push_back(test->source.table.time_cells[test->rows[i]]);
    if (val) append_held_out(encoder, *val, split_.val);
    encoder.add_notes(set_.notes);
    advise(test ? &test->source.table : nullptr);

    set_.dropped_rows = encoder.dropped_rows();
    set_.fingerprint = with_keys(encoder.fingerprint()) ^ set_.history_hash;
    set_.train = make_row_list(std::move(split_.train));
    set_.val = make_row_list(std::move(split_.val));
    set_.test = make_row_list(std::move(split_.test));
    set_.calibration = make_row_list(std::move(split_.calibration));
    set_.split = split_options_;
    return std::move(set_);
  }

 private:
  Table& table() { return main_.source.table; }

  void use_schema(const Schema& schema) {
    set_.schema = schema;
    if (options_.plan_notes != nullptr) {
      set_.column_notes = *options_.plan_notes;
    } else {
      describe_columns(schema, {}, set_.column_notes);
      set_.schema.text_format = table().text_format;
    }
    append_notes(set_.column_notes, set_.notes);
    adopt_keys();
  }

  void fit() {
    std::vector<RowIndex> train_rows = split_.train;
    for (RowIndex& row : train_rows) row = main_.rows[row];
    if (!main_.source.keys.has_groups()) sessions_ = session_columns(table(), main_.source.columns.targets);
    SchemaFit fit = fit_schema(table(), train_rows, main_.source.columns);
    fit.left_out.insert(fit.left_out.end(), main_.source.ignored.begin(), main_.source.ignored.end());
    set_.column_notes.warnings = fit.warnings;
    has_timestamp_ = fit.has_timestamp;
    set_.schema = std::move(fit.schema);
    set_.schema.na = options_.na;
    describe_columns(set_.schema, fit.left_out, set_.column_notes);
    append_notes(set_.column_notes, set_.notes);
    add_history(set_.schema, {table(), train_rows, options_.history, split_options_.standardize, threads_});
    adopt_keys();
  }

  void adopt_keys() {
    if (std::vector<std::string>& layout = set_.schema.text_format.layout; layout == usual_layout(set_.schema))
      layout.clear();
    const std::optional<TimeFormat>& format = main_.reader.time_format();
    KeyColumns& keys = set_.schema.keys = main_.source.keys;
    if (!format) keys.time.clear();
    keys.time_was_found &= format.has_value();
    keys.date_order = format ? format->order : DateOrder::kUnknown;
    keys.interval = 0;
    if (keys.has_groups()) {
      set_.notes.facts.push_back(fmt::format("{}, {}, kept whole in every split.",
                                             counted(std::ssize(set_.group_names), "group"),
                                             keys.group_by_file ? "one for each file" : "by " + keys.group));
    }
    if (!options_.history.choose_spans)
      std::ranges::copy(describe_history(set_.schema), std::back_inserter(set_.notes.facts));
    if (format && set_.schema.has_history()) keys.interval = check_sampling(table(), keys, format->kind, set_.notes);
  }

  void reserve(std::size_t rows) {
    if (rows > std::numeric_limits<RowIndex>::max()) throw InputError("the data has more than 2,147,483,647 rows");
    const std::size_t inputs = set_.schema.inputs(), targets = set_.schema.targets.size();
    const auto bytes = static_cast<double>(rows * ((inputs + targets + 1) * sizeof(float) + targets * sizeof(double)));
    if (const double usable = usable_memory_bytes(); bytes > usable) refuse_size(table().name, bytes, usable);
    set_.data.x.reserve(rows * inputs);
    prefer_huge_pages(set_.data.x.data(), rows * inputs * sizeof(float));
    set_.data.y.reserve(rows * targets);
    set_.actual.reserve(rows * targets);
    set_.source_rows.reserve(rows);
  }

  void append(Encoder& encoder, const Part& part) {
    const Table& from = part.source.table;
    if (encoder.usable_rows(from).empty()) throw InputError(fmt::format("{} has no row with a target", from.name));
    encoder.encode(from, part.rows, set_.data, set_.actual);
    for (const RowIndex row : part.rows) set_.source_rows.push_back(row + 1);
    if (set_.schema.has_history()) set_.history_hash = mix(set_.history_hash, history_fingerprint(set_.schema, from));
    for (const double time : from.keys.wall_clock)
      keys_hash_ = mix(keys_hash_, std::isnan(time) ? 0 : std::bit_cast<std::uint64_t>(time));
  }

  void append_held_out(Encoder& encoder, const Part& part, std::vector<RowIndex>& list) {
    list.resize(part.rows.size());
    std::iota(list.begin(), list.end(), static_cast<RowIndex>(set_.data.rows));
    append(encoder, part);
    append_notes(part.source.notes, set_.notes);
    if (!main_.source.keys.has_groups()) return;
    part.append_groups(set_.keys.groups, set_.group_names);
    warn_of_shared_groups(main_.reader.group_names(), part.reader.group_names(), part.source.table.name, set_.notes);
  }

  // Adds only what changes the split or the inputs, so that a plain table keeps the fingerprint that it always had.
  [[nodiscard]] std::uint64_t with_keys(std::uint64_t hash) const {
    for (const std::int32_t group : set_.keys.groups) hash = mix(hash, group);
    if (split_options_.kind == SplitKind::kTail && !set_.keys.recency.empty()) {
      for (const RowIndex row : split_.train) hash = mix(hash, row);
    }
    return hash ^ keys_hash_;
  }

  void advise(const Table* test) {
    const Schema& schema = set_.schema;
    warn_of_columns(table(), schema, main_.rows, threads_, set_.notes);
    warn_of_repeats(set_.data, split_.train, split_.test, threads_, set_.notes);
    if (!schema.keys.has_groups()) {
      if (test != nullptr) std::ranges::copy(columns_unseen_in(*test, table(), schema), std::back_inserter(sessions_));
      warn_of_sessions(sessions_, set_.notes);
    }
    const std::vector<RowIndex>& in_order = table().keys.sequence.empty() ? main_.rows : table().keys.sequence;
    if (!seems_in_time_order(table(), schema, in_order, has_timestamp_)) return;
    if (!schema.has_history() && options_.fixed == nullptr) {
      set_.notes.facts.push_back(
          fmt::format("These rows are a log. If the target depends on the recent past, try {}, or tune with {}.",
                      setting("history", "5,30,200"), setting("history", "auto")));
    }
    const bool holds_out = !split_.test.empty() || !split_.val.empty() || split_options_.validated_later;
    const bool tests = split_options_.test_fraction > 0;
    if (split_options_.kind != SplitKind::kRandom || !holds_out || schema.keys.has_groups() ||
        (!tests && options_.val_table))
      return;
    set_.notes.warnings.push_back(fmt::format(
        "The rows seem to be in time order, each much like the one before, so {} will flatter the score. {} {} on "
        "the last rows instead{}.",
        tests ? "a random split" : "any validation rows picked at random", setting("split", "tail"),
        tests ? "tests" : "validates",
        main_.source.files > 1 ? fmt::format(", and {} on whole files", setting("group_by_file")) : ""));
  }

  Part main_;
  const TrainingSetOptions& options_;
  SplitOptions split_options_;
  int threads_;
  Split split_;
  bool has_timestamp_ = false;
  std::vector<std::string> sessions_;  // Columns that look like a session or a unit.
  std::uint64_t keys_hash_ = 0;
  TrainingSet set_;
};

}  // namespace

TrainingSet make_training_set(TrainingTable source, const TrainingSetOptions& options) {
  SplitOptions split = options.split;
  if (options.test_table) split.test_fraction = 0;
  if (options.val_table) split.val_fraction = 0;
  source.columns.standardize = split.standardize;
  require_numeric_targets(source.table, source.columns.targets);
  TimeUse use = options.fixed != nullptr   ? time_use_of(*options.fixed)
                : options.history.calendar ? TimeUse::kCalendar
                                           : TimeUse::kLabels;
  const bool names_time = !source.keys.time.empty() && !source.keys.time_was_found;
  if (names_time || split.kind == SplitKind::kTail || options.history.uses_past()) use = std::max(use, TimeUse::kOrder);
  return Builder(std::move(source), options, split, use).build();
}

}  // namespace mlptrain
