#include "features/encoder.hpp"

#include <fmt/format.h>
#include <sys/mman.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <memory>

#include "features/column_fit.hpp"
#include "mlptrain/error.hpp"
#include "table/column_type.hpp"
#include "table/hash.hpp"
#include "table/number.hpp"
#include "table/words.hpp"
#include "table/workers.hpp"

namespace mlptrain {
namespace {

constexpr std::size_t kStripRows = 256;  // Their encoded rows stay in cache while column after column is written.
constexpr int kUnseenLevel = -1;
constexpr int kMissingLevel = -2;

// How far beyond the training range a value is worth a word, as a share of that range. A plain network goes on in a
// straight line there, which serves for a while; bins are flat at once.
constexpr double kFarMargin = 0.5, kNearMargin = 0.05;

enum class Fault { kFilled, kUnseen, kOutOfRange, kNone };

bool is_outside(const Column& column, double value, double margin) {
  const double beyond = margin * column.max - margin * column.min;
  return value < column.min - beyond || value > column.max + beyond;
}

// Takes the page faults on all threads, which the one that fills a vector would otherwise take alone. Only a hint.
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

// A column of a table, matched with the model's.
class Encoder::Source {
 public:
  Source(const Table& table, const TableColumn& source, const Column& column, bool exact_levels)
      : table_(table), source_(source), column_(column), exact_levels_(exact_levels) {
    if (column.levels.empty()) return;
    const bool category = column.kind == ColumnKind::kCategory;
    const auto key_of = [&](const std::string& text) { return exact_levels && category ? text : normalized(text); };
    std::vector<std::string> keys;
    for (const std::string& level : column.levels) {
      keys.push_back(key_of(level));
      const MarkedNumber number = read_number(level);
      level_values_.push_back(number.evidence == MarkEvidence::kNotNumber ? NAN : number.value);
    }
    const bool has_missing_level = category && column.levels.at(fill_level()) == missing_level(exact_levels);
    for (std::size_t word = 0; word < source.words.size(); ++word) {
      const bool missing = is_missing_level(source, word_cell(word), exact_levels);
      level_of_word_.push_back(missing ? (has_missing_level ? fill_level() : kMissingLevel)
                                       : index_of(keys, key_of(source.words[word].text)));
    }
  }

  // The fingerprint depends on the order, so one call takes all the rows.
  void add_to(ColumnReport& report, std::span<const RowIndex> rows, double margin) const {
    column_.kind == ColumnKind::kCategory ? report_levels(report, rows) : report_numbers(report, rows, margin);
  }

  [[nodiscard]] Fault fault_in(RowIndex row) const {
    const double cell = source_.cells[row];
    if (column_.kind == ColumnKind::kCategory) {
      if (is_missing_level(source_, cell, exact_levels_)) return Fault::kFilled;
      return level_of(cell) == kUnseenLevel ? Fault::kUnseen : Fault::kNone;
    }
    if (std::isnan(cell)) return column_.levels.empty() || level_of(cell) < 0 ? Fault::kFilled : Fault::kNone;
    return is_outside(column_, cell, kNearMargin) ? Fault::kOutOfRange : Fault::kNone;
  }

  // Each row's inputs go `stride` floats after those of the row before.
  void encode(std::span<const RowIndex> rows, float* out, std::size_t stride) const {
    if (column_.kind != ColumnKind::kCategory) encode_numbers(rows, out++, stride);
    if (!column_.levels.empty()) encode_levels(rows, out, stride);
  }

 private:
  template <class Value>
  static int index_of(const std::vector<Value>& levels, const Value& value) {
    const auto found = std::ranges::find(levels, value);
    return found == levels.end() ? kUnseenLevel : static_cast<int>(found - levels.begin());
  }

  [[nodiscard]] int fill_level() const { return static_cast<int>(column_.fill); }

  // Negative where the cell is none of the levels.
  [[nodiscard]] int level_of(double cell) const {
    return std::isnan(cell) ? level_of_word_[word_of(cell)] : index_of(level_values_, cell);
  }

  void report_numbers(ColumnReport& report, std::span<const RowIndex> rows, double margin) const {
    std::uint64_t hash = report.hash;
    for (const RowIndex row : rows) {
      double value = source_.cells[row];
      if (std::isnan(value)) {
        const int state = column_.levels.empty() ? kMissingLevel : level_of(value);
        if (state >= 0) {
          hash = mix(hash, state);
        } else {
          ++report.missing;
          if (const Word& word = source_.words[word_of(value)];
              word.kind == CellKind::kStatus && report.status.empty()) {
            report.status = word.text;
          }
        }
        value = column_.fill;
      } else if (is_outside(column_, value, margin) && report.novel++ == 0) {
        report.example = fmt::format("{}", value);
      }
      hash = mix(hash, std::bit_cast<std::uint64_t>(value + 0.0));  // -0 + 0 is 0.
    }
    report.hash = hash;
  }

  void report_levels(ColumnReport& report, std::span<const RowIndex> rows) const {
    for (const RowIndex row : rows) {
      int level = level_of(source_.cells[row]);
      if (level == kMissingLevel) {
        ++report.missing;
        level = fill_level();
      } else if (level == kUnseenLevel && report.novel++ == 0) {
        report.example = quote(level_text(source_, source_.cells[row]));
      }
      report.hash = mix(report.hash, level);
    }
  }

  void encode_numbers(std::span<const RowIndex> rows, float* out, std::size_t stride) const {
    const auto [offset, scale] = column_.scaling.front();
    for (const RowIndex row : rows) {
      const double value = std::isnan(source_.cells[row]) ? column_.fill : source_.cells[row];
      const double scaled = (value - offset) / scale;
      if (!(std::abs(scaled) <= std::numeric_limits<float>::max())) refuse_value(table_, column_.name, row, value);
      *out = static_cast<float>(scaled);
      out += stride;
    }
  }

  // An unseen level is none of the known ones.
  void encode_levels(std::span<const RowIndex> rows, float* out, std::size_t stride) const {
    const auto scaling = std::span(column_.scaling).first(column_.first_history_input()).last(column_.levels.size());
    for (const RowIndex row : rows) {
      int level = level_of(source_.cells[row]);
      if (level == kMissingLevel && column_.kind == ColumnKind::kCategory) level = fill_level();
      for (int i = 0; i < std::ssize(scaling); ++i) {
        out[i] = static_cast<float>(((i == level ? 1 : 0) - scaling[i].offset) / scaling[i].scale);
      }
      out += stride;
    }
  }

  const Table& table_;
  const TableColumn& source_;
  const Column& column_;
  bool exact_levels_;
  std::vector<double> level_values_;  // NaN for a level that is no number.
  std::vector<int> level_of_word_;
};

Encoder::Encoder(const Schema& schema, bool strict, int threads, bool in_parts)
    : schema_(schema),
      strict_(strict),
      threads_(threads),
      history_(schema, in_parts, threads),
      reports_(schema.features.size() + schema.targets.size()) {}

const Column& Encoder::column(std::size_t index) const {
  const std::size_t features = schema_.features.size();
  return index < features ? schema_.features[index] : schema_.targets[index - features];
}

std::vector<RowIndex> rows_with_targets(const Table& table, std::size_t first_target) {
  const auto targets = std::span(table.columns).subspan(first_target);
  std::vector<RowIndex> rows;
  rows.reserve(table.rows);
  for (RowIndex row = 0; row < table.rows; ++row) {
    const auto lacks = [&](const TableColumn& target) { return std::isnan(target.cells[row]); };
    if (std::ranges::none_of(targets, lacks)) rows.push_back(row);
  }
  return rows;
}

void Encoder::warn_of_empty_inputs(std::vector<std::string>& warnings) const {
  std::vector<std::string> empty;
  for (std::size_t i = 0; i < schema_.features.size() && !file_.empty(); ++i) {
    if (!reports_[i].has_values) empty.push_back(column(i).name);
  }
  if (empty.empty()) return;
  warnings.push_back(fmt::format("Missing in every row of {}, so the model is blind to it: {}.", file_, listed(empty)));
}

std::vector<RowIndex> Encoder::usable_rows(const Table& table) {
  if (table.first_row == 0 && table.rows > 0) {
    warn_of_empty_inputs(warnings_);
    file_ = table.name;
    for (ColumnReport& report : reports_) report.has_values = false;
  }
  for (std::size_t i = 0; i < table.columns.size(); ++i) {
    const TableColumn& source = table.columns[i];
    const Column& fitted = column(i);
    const bool binary = (fitted.min == 0 || fitted.min == 1) && (fitted.max == 0 || fitted.max == 1);
    if (fitted.kind != ColumnKind::kCategory) require_numbers(table, source, binary);
    if (strict_)
      require_no_missing(table, source, fitted.levels, fitted.kind == ColumnKind::kCategory, schema_.exact_levels);
    const std::int64_t statuses = fitted.levels.empty() ? source.seen(CellKind::kStatus).count : 0;
    reports_[i].has_values |= source.seen(CellKind::kMissing).count + statuses < table.rows;
    if (i >= schema_.features.size()) {
      if (const CellStats& status = source.seen(CellKind::kStatus); status.count > 0) reports_[i].status = status.text;
      reports_[i].missing += source.seen(CellKind::kMissing).count + source.seen(CellKind::kStatus).count;
    }
  }
  std::vector<RowIndex> rows = rows_with_targets(table, schema_.features.size());
  dropped_rows_ += table.rows - std::ssize(rows);
  const auto features = std::span(table.columns).first(schema_.features.size());
  empty_rows_ += std::ranges::count_if(rows, [&](RowIndex row) {
    return std::ranges::all_of(features, [&](const TableColumn& feature) {
      return is_missing_level(feature, feature.cells[row], schema_.exact_levels);
    });
  });
  return rows;
}

void Encoder::encode(const Table& table, std::span<const RowIndex> rows, Dataset& data, std::vector<double>& actual) {
  const std::size_t features = schema_.features.size();
  const std::size_t inputs = data.inputs = schema_.inputs();
  const std::size_t targets = table.columns.size() - features;
  data.outputs = static_cast<int>(schema_.targets.size());
  std::vector<Source> sources;
  sources.reserve(table.columns.size());
  for (std::size_t i = 0; i < table.columns.size(); ++i)
    sources.emplace_back(table, table.columns[i], column(i), schema_.exact_levels);
  const auto first = static_cast<std::size_t>(data.rows);
  const std::size_t first_actual = actual.size();
  data.rows += std::ssize(rows);

  Workers workers(threads_, table.cells());
  data.x.reserve(data.rows * inputs);
  map_pages(data.x.data() + data.x.size(), rows.size() * inputs * sizeof(float), workers);
  workers.for_each(sources.size() + 1, [&](std::size_t task) {
    if (task == 0) {
      data.x.resize(data.rows * inputs);
      data.y.resize(data.rows * targets);
      actual.resize(first_actual + rows.size() * targets);
    } else {
      ColumnReport report = reports_[task - 1];  // A copy shares no cache line with another thread's.
      sources[task - 1].add_to(report, rows, schema_.binned && task <= features ? kNearMargin : kFarMargin);
      reports_[task - 1] = std::move(report);
    }
  });
  workers.for_each((rows.size() + kStripRows - 1) / kStripRows, [&](std::size_t strip) {
    const std::size_t begin = strip * kStripRows;
    const auto some = rows.subspan(begin, std::min(kStripRows, rows.size() - begin));
    float* x = &data.x[(first + begin) * inputs];
    for (std::size_t i = 0; i < features; ++i) {
      sources[i].encode(some, x, inputs);
      x += column(i).scaling.size();
    }
    for (std::size_t i = 0; i < targets; ++i) {
      sources[features + i].encode(some, &data.y[(first + begin) * targets + i], targets);
      for (std::size_t row = 0; row < some.size(); ++row) {
        actual[first_actual + (begin + row) * targets + i] = table.columns[features + i].cells[some[row]];
      }
    }
  });
  history_.encode(table, rows, data.x.data() + first * inputs);
}

TextCells Encoder::statuses(const Table& table, std::span<const RowIndex> rows) const {
  constexpr std::array<std::string_view, 3> kLabels = {"filled", "unseen", "out of range"};
  std::vector<Source> sources;
  sources.reserve(schema_.features.size());
  for (std::size_t i = 0; i < schema_.features.size(); ++i)
    sources.emplace_back(table, table.columns[i], column(i), schema_.exact_levels);
  TextCells statuses;
  for (const RowIndex row : rows) {
    std::array<std::vector<std::string>, kLabels.size()> names;
    for (std::size_t i = 0; i < sources.size(); ++i) {
      const Fault fault = sources[i].fault_in(row);
      if (fault != Fault::kNone) names[static_cast<std::size_t>(fault)].push_back(column(i).name);
    }
    if (schema_.has_calendar() && (table.keys.wall_clock.empty() || std::isnan(table.keys.wall_clock[row])))
      names.front().push_back(schema_.keys.time_name());
    std::string status;
    for (std::size_t i = 0; i < names.size(); ++i) {
      if (names[i].empty()) continue;
      status += fmt::format("{}{}: {}", status.empty() ? "" : " | ", kLabels[i], fmt::join(names[i], " + "));
    }
    statuses.push_back(status.empty() ? "ok" : status);
  }
  return statuses;
}

std::uint64_t Encoder::fingerprint() const {
  std::uint64_t hash = 0;
  for (const ColumnReport& report : reports_) hash = mix(hash, report.hash);
  return hash;
}

void Encoder::add_notes(DataNotes& notes) const {
  std::vector<std::string> dropped, filled, unseen, outside;
  for (std::size_t i = 0; i < reports_.size(); ++i) {
    const ColumnReport& report = reports_[i];
    const Column& fitted = column(i);
    const bool feature = i < schema_.features.size();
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
  if (dropped_rows_ > 0) {
    notes.facts.push_back(
        fmt::format("Dropped {} with a missing target: {}.", counted(dropped_rows_, "row"), listed(dropped)));
  }
  if (!filled.empty()) {
    notes.facts.push_back(fmt::format("Filled missing cells from the training rows: {}.", listed(filled)));
  }
  std::ranges::copy(warnings_, std::back_inserter(notes.warnings));
  warn_of_empty_inputs(notes.warnings);
  if (empty_rows_ > 0 && schema_.features.size() > 1) {
    notes.warnings.push_back(fmt::format("Every feature is missing in {}, so the model sees only fill values there.",
                                         counted(empty_rows_, "row")));
  }
  if (!unseen.empty()) {
    notes.warnings.push_back(
        fmt::format("Levels unseen in training count as none of the known ones: {}.", listed(unseen)));
  }
  if (!outside.empty()) {
    notes.warnings.push_back(fmt::format("Values far outside the training range are used as they are{}: {}.",
                                         schema_.binned ? ", and the model's bins do not follow them there" : "",
                                         listed(outside)));
  }
}

}  // namespace mlptrain
