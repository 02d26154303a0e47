#include "features/encoder.hpp"

#include <fmt/format.h>
#include <sys/mman.h>

#include <algorithm>
#include <bit>
#include <memory>

#include "core/setting.hpp"
#include "table/hash.hpp"
#include "table/words.hpp"

namespace mlptrain {
namespace {

// How far beyond the training range a value is reported, as a share of that range. A plain network goes on in a
// straight line there, which serves for a while; bins are flat at once.
constexpr double kFarMargin = 0.5, kNearMargin = 0.05;

bool is_outside(const Column& column, double value, double margin) {
  const auto [low, high] = widened_range(column, margin);
  return value < low || value > high;
}

// Spreads the page faults of new memory over all threads; the one that fills a vector would otherwise take them alone.
void map_pages([[maybe_unused]] void* memory, [[maybe_unused]] std::size_t bytes, [[maybe_unused]] Workers& workers) {
#ifdef MADV_POPULATE_WRITE
  constexpr std::size_t kPiece = 2 << 20;
  if (workers.size() == 1 || !std::align(kPiece, kPiece, memory, bytes)) return;
  workers.for_each(bytes / kPiece, [&](std::size_t piece) {
    madvise(static_cast<char*>(memory) + piece * kPiece, kPiece, MADV_POPULATE_WRITE);
  });
#endif
}

}  // namespace

Encoder::Encoder(const Schema& schema, bool strict, int threads, bool in_parts)
    : schema_(schema),
      strict_(strict),
      threads_(threads),
      pipeline_(schema, in_parts),
      tracker_(schema, in_parts),
      reports_(schema.features.size() + schema.targets.size()) {
  for (std::size_t i = 0; i < reports_.size(); ++i) indices_.emplace_back(schema_.column(i), schema.exact_levels);
}

void Encoder::find_levels(const Table& table) {
  levels_.clear();
  for (std::size_t i = 0; i < table.columns.size(); ++i) levels_.emplace_back(table.columns[i], indices_[i]);
}

GroupState Encoder::state(std::int32_t group) {
  GroupState lists = {tracker_.state(group)};
  for (const std::vector<double>* own : pipeline_.states(group)) lists.push_back(*own);
  return lists;
}

void Encoder::set_state(std::int32_t group, GroupState state) {
  const std::vector<std::vector<double>*> places = pipeline_.states(group);
  state.resize(1 + places.size());
  tracker_.state(group) = std::move(state.front());
  for (std::size_t i = 0; i < places.size(); ++i) *places[i] = std::move(state[1 + i]);
}

void Encoder::add_late_result(std::int32_t group, const Table& row, const SampleAge& age) {
  const std::vector<std::vector<double>*> states = pipeline_.states(group);
  for (auto state = states.begin(); const Transform& each : schema_.transforms) {
    if (each.kind == &kMeasured) add_measured_value(schema_, each, age, row.columns[each.source].cells[0], **state);
    if (each.kind->state_size(each) > 0) ++state;
  }
}

// `rows` are the table's rows_with_targets.
void Encoder::count_rows(const Table& table, std::span<const RowIndex> rows) {
  counted_rows_ += std::ssize(rows);
  dropped_rows_ += table.rows - std::ssize(rows);
  for (std::size_t i = schema_.features.size(); i < table.columns.size(); ++i)
    reports_[i].values +=
        std::ranges::count_if(rows, [&](RowIndex row) { return !std::isnan(table.columns[i].cells[row]); });
  const auto targets = std::span(table.columns).subspan(schema_.features.size());
  for (RowIndex row = 0; table.weights && row < table.rows; ++row) {
    const auto has_value = [&](const TableColumn& target) { return !std::isnan(target.cells[row]); };
    zero_weight_rows_ += table.has_zero_weight(row) && std::ranges::any_of(targets, has_value) ? 1 : 0;
  }
}

void Encoder::warn_of_empty_inputs(std::vector<std::string>& warnings) const {
  std::vector<std::string> empty;
  for (std::size_t i = 0; i < schema_.features.size() && !file_.empty(); ++i) {
    if (!reports_[i].has_values) empty.push_back(schema_.column(i).name);
  }
  if (empty.empty()) return;
  warnings.push_back(fmt::format("Missing in every row of {}, so the model is blind to it: {}.", file_, listed(empty)));
}

std::vector<RowIndex> Encoder::prepare(Table& table, bool needs_targets) {
  if (table.first_row == 0 && table.rows > 0) {
    warn_of_empty_inputs(warnings_);
    file_ = table.name;
    for (ColumnReport& report : reports_) report.has_values = false;
  }
  for (std::size_t i = 0; i < table.columns.size(); ++i) {
    const TableColumn& source = table.columns[i];
    const Column& fitted = schema_.column(i);
    const bool binary = (fitted.min == 0 || fitted.min == 1) && (fitted.max == 0 || fitted.max == 1);
    if (fitted.kind != ColumnKind::kCategory) require_numbers(table, source, binary);
    if (strict_ && (needs_targets || i < schema_.features.size()))
      require_no_missing(table, source, fitted.levels, fitted.kind == ColumnKind::kCategory, schema_.exact_levels);
    const std::int64_t statuses = fitted.levels.empty() ? source.seen(CellKind::kStatus).count : 0;
    reports_[i].code_cells += source.code_cells;
    if (!source.codes.empty()) reports_[i].code = source.codes.front();
    reports_[i].has_values |= source.seen(CellKind::kMissing).count + statuses < table.rows;
    if (i >= schema_.features.size()) {
      if (const CellStats& status = source.seen(CellKind::kStatus); status.count > 0) reports_[i].status = status.text;
      reports_[i].missing += source.seen(CellKind::kMissing).count + source.seen(CellKind::kStatus).count;
    }
  }
  find_levels(table);
  track_ = tracker_.advance(table, levels_);
  for (std::size_t i = 0; i < track_.cells.size(); ++i)
    reports_[i].held += std::ranges::count(track_.cells[i], LogTrack::kHeld);
  std::vector<RowIndex> rows = rows_with_targets(table, needs_targets ? schema_.features.size() : table.columns.size());
  if (needs_targets) count_rows(table, rows);
  const auto features = std::span(table.columns).first(schema_.features.size());
  empty_rows_ += std::ranges::count_if(rows, [&](RowIndex row) {
    return std::ranges::all_of(features, [&](const TableColumn& feature) {
      return is_missing_level(feature, feature.cells[row], schema_.exact_levels);
    });
  });
  return rows;
}

// The fingerprint depends on the order of the rows, so one call takes them all.
void Encoder::add_to_report(std::size_t index, const TableColumn& source, const LevelFinder& level_of,
                            std::span<const RowIndex> rows) {
  const Column& fitted = schema_.column(index);
  const double margin = schema_.binned && index < schema_.features.size() ? kNearMargin : kFarMargin;
  ColumnReport& report = reports_[index];
  std::int64_t missing = 0, novel = report.novel;  // Threads share the reports' cache lines, so these are copies.
  std::uint64_t hash = report.hash;
  for (const RowIndex row : rows) {
    double value = source.cells[row];
    if (fitted.kind == ColumnKind::kCategory) {
      const int level = level_of(value);
      missing += level == LevelFinder::kMissing ? 1 : 0;
      if (level == LevelFinder::kUnseen && novel++ == 0) report.example = quote(level_text(source, value));
      hash = mix(hash, level == LevelFinder::kMissing ? static_cast<int>(fitted.fill) : level);
      continue;
    }
    if (std::isnan(value)) {
      const int state = level_of(value);
      const Word& word = source.words[word_of(value)];
      if (state >= 0) hash = mix(hash, state);
      missing += state < 0 && index < schema_.features.size() ? 1 : 0;  // `prepare` counts a target's.
      if (state < 0 && word.kind == CellKind::kStatus && report.status.empty()) report.status = word.text;
      value = fitted.fill;
    } else if (is_outside(fitted, value, margin) && novel++ == 0) {
      report.example = fmt::format("{}", value);
    }
    hash = mix(hash, std::bit_cast<std::uint64_t>(value + 0.0));  // Adding 0 turns -0 into 0.
  }
  std::tie(report.missing, report.novel, report.hash) = std::tuple(report.missing + missing, novel, hash);
}

void Encoder::encode(const Table& table, std::span<const RowIndex> rows, Dataset& data, std::vector<double>& actual) {
  const std::size_t features = schema_.features.size();
  const std::size_t inputs = data.inputs = schema_.inputs();
  const std::size_t targets = table.columns.size() - features;
  data.outputs = static_cast<int>(schema_.targets.size());
  if (levels_.empty()) find_levels(table);  // A table of made-up rows needs no preparing.
  const std::vector<LevelFinder>& levels = levels_;
  const Strip whole = {schema_, table, levels};
  const auto first = static_cast<std::size_t>(data.rows);
  const std::size_t first_actual = actual.size();
  data.rows += std::ssize(rows);

  Workers workers(threads_, table.cells());
  data.x.reserve(data.rows * inputs);
  map_pages(data.x.data() + data.x.size(), rows.size() * inputs * sizeof(float), workers);
  workers.for_each(levels.size() + 1, [&](std::size_t task) {
    if (task == 0) {
      data.x.resize(data.rows * inputs);
      data.y.resize(data.rows * targets);
      actual.resize(first_actual + rows.size() * targets);
    } else {
      add_to_report(task - 1, table.columns[task - 1], levels[task - 1], rows);
    }
  });
  workers.for_each((rows.size() + kStripRows - 1) / kStripRows, [&](std::size_t strip) {
    const std::size_t begin = strip * kStripRows;
    const auto some = rows.subspan(begin, std::min(kStripRows, rows.size() - begin));
    pipeline_.encode_present(whole, some, &data.x[(first + begin) * inputs]);
    for (std::size_t i = 0; i < targets; ++i) {
      const Column& target = schema_.targets[i];
      for (std::size_t at = begin * targets + i; const RowIndex row : some) {
        const double value = actual[first_actual + at] = table.columns[features + i].cells[row];
        const double scaled = target.scaling.front()(std::isnan(value) ? target.fill : value);
        if (!fits_float(scaled)) refuse_value(table, target.name, row, value);
        data.y[first * targets + at] = static_cast<float>(scaled);
        at += targets;
      }
    }
  });
  pipeline_.encode_past(whole, track_, rows, data.x.data() + first * inputs, workers);
}

void Encoder::append_inputs(const Table& table, std::span<const RowIndex> rows, std::vector<float>& x) {
  const std::size_t first = x.size(), inputs = schema_.inputs();
  const Strip whole = {schema_, table, levels_};
  x.resize(first + rows.size() * inputs);
  for (std::size_t begin = 0; begin < rows.size(); begin += kStripRows)
    pipeline_.encode_present(whole, rows.subspan(begin, std::min(kStripRows, rows.size() - begin)),
                             &x[first + begin * inputs]);
  Workers workers(threads_, table.cells());
  if (!rows.empty()) pipeline_.encode_past(whole, track_, rows, &x[first], workers);
}

std::uint64_t Encoder::fingerprint() const {
  std::uint64_t hash = 0;
  for (const ColumnReport& report : reports_) hash = mix(hash, report.hash);
  return hash;
}

void Encoder::describe_rows(const std::vector<std::string>& missing_targets, std::vector<std::string>& facts) const {
  std::vector<std::string> values;
  bool is_sparse = false;
  for (std::size_t i = schema_.features.size(); i < reports_.size(); ++i) {
    values.push_back(fmt::format("{} ({})", schema_.column(i).name, counted(reports_[i].values, "row")));
    is_sparse |= reports_[i].values < counted_rows_;
  }
  if (const std::int64_t lacking = dropped_rows_ - zero_weight_rows_; lacking > 0) {
    facts.push_back(is_sparse ? fmt::format("Dropped {} without any target.", counted(lacking, "row"))
                              : fmt::format("Dropped {} with a missing target: {}.", counted(lacking, "row"),
                                            listed(missing_targets)));
  }
  if (zero_weight_rows_ > 0) facts.push_back(fmt::format("Dropped {} of weight 0.", counted(zero_weight_rows_, "row")));
  if (is_sparse) facts.push_back(fmt::format("A row counts for the targets that it has: {}.", listed(values)));
}

void Encoder::add_notes(DataNotes& notes) const {
  std::vector<std::string> codes, dropped, held, filled, unseen, outside;
  for (std::size_t i = 0; i < reports_.size(); ++i) {
    const ColumnReport& report = reports_[i];
    const Column& fitted = schema_.column(i);
    const bool feature = i < schema_.features.size();
    if (report.code_cells > 0)
      codes.push_back(fmt::format("{} in {} ({})", report.code, fitted.name, counted(report.code_cells, "cell")));
    if (report.held > 0) held.push_back(fmt::format("{} ({})", fitted.name, counted(report.held, "cell")));
    if (report.missing > 0) {
      (feature ? filled : dropped)
          .push_back(fmt::format("{} ({}{})", fitted.name, counted(report.missing, "cell"),
                                 report.status.empty() ? "" : ", such as " + quote(report.status)));
    }
    if (report.novel == 0) continue;
    const std::string count =
        fmt::format("{} ({}, such as {}", fitted.name, counted(report.novel, "cell"), report.example);
    if (fitted.kind == ColumnKind::kCategory) {
      unseen.push_back(count + ")");
    } else {
      outside.push_back(fmt::format("{}; trained on {} to {})", count, fitted.min, fitted.max));
    }
  }
  if (!codes.empty())
    notes.facts.push_back(
        fmt::format("{}: {}. If one is real, name it with {}.", kCodesFact, listed(codes), setting("not_na")));
  if (!held.empty()) notes.facts.push_back("Held the last value in missing cells: " + listed(held) + ".");
  describe_rows(dropped, notes.facts);
  if (!filled.empty()) notes.facts.push_back("Filled missing cells from the training rows: " + listed(filled) + ".");
  std::ranges::copy(warnings_, std::back_inserter(notes.warnings));
  warn_of_empty_inputs(notes.warnings);
  if (empty_rows_ > 0 && schema_.features.size() > 1) {
    notes.warnings.push_back(fmt::format("Every feature is missing in {}, so the model sees only fill values there.",
                                         counted(empty_rows_, "row")));
  }
  if (!unseen.empty())
    notes.warnings.push_back("Levels unseen in training count as none of the known ones: " + listed(unseen) + ".");
  if (!outside.empty()) {
    notes.warnings.push_back(
        fmt::format("Values far outside the training range are used as they are{}: {}.",
                    schema_.binned ? ", and the model's bins or ranks do not follow them there" : "", listed(outside)));
  }
}

}  // namespace mlptrain
