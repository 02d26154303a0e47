#include "data/encoder.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#include "data/column_type.hpp"
#include "data/words.hpp"
#include "mlptrain/error.hpp"

namespace mlptrain {
namespace {

constexpr std::size_t kStripRows = 1024;  // Their encoded rows stay in cache while column after column is written.
constexpr int kUnseenLevel = -1;
constexpr int kMissingLevel = -2;

// Stored checkpoints hold fingerprints, so this must never change.
std::uint64_t mix(std::uint64_t hash, std::uint64_t value) {
  return std::rotl((hash ^ value) * 0x9e3779b97f4a7c15U, 29) + 1;
}

int find_level(const std::vector<std::string>& folded_levels, const std::string& text) {
  const auto found = std::ranges::find(folded_levels, fold(text));
  return found == folded_levels.end() ? kUnseenLevel : static_cast<int>(found - folded_levels.begin());
}

// A column of a table, matched with the levels of a category.
struct LevelMap {
  std::vector<std::string> folded_levels;
  std::vector<int> level_of_word;

  LevelMap(const Column& column, const TableColumn& source) {
    if (column.kind != ColumnKind::kCategory) return;
    for (const std::string& level : column.levels) folded_levels.push_back(fold(level));
    for (const Word& word : source.words) {
      level_of_word.push_back(word.kind == CellKind::kMissing ? kMissingLevel : find_level(folded_levels, word.text));
    }
  }
};

}  // namespace

// Some rows of one column, and where they go.
struct Encoder::Strip {
  const Table& table;
  const TableColumn& source;
  const Column& column;
  const LevelMap& levels;
  std::span<const RowIndex> rows;
  float* out;
  std::size_t stride;
};

Encoder::Encoder(const Schema& schema, bool strict)
    : schema_(schema), strict_(strict), reports_(schema.features.size() + schema.targets.size()) {}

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

std::vector<RowIndex> Encoder::usable_rows(const Table& table) {
  for (std::size_t i = 0; i < table.columns.size(); ++i) {
    const TableColumn& source = table.columns[i];
    const Column& fitted = column(i);
    const bool binary = (fitted.min == 0 || fitted.min == 1) && (fitted.max == 0 || fitted.max == 1);
    if (fitted.kind != ColumnKind::kCategory) require_numbers(table, source, binary);
    if (strict_) require_no_missing(table, source, fitted.kind);
    if (const CellStats& status = source.seen(CellKind::kStatus); status.count > 0 && fitted.levels.empty()) {
      reports_[i].status = status.text;
    }
    if (i >= schema_.features.size()) {
      reports_[i].missing += source.seen(CellKind::kMissing).count + source.seen(CellKind::kStatus).count;
    }
  }
  std::vector<RowIndex> rows = rows_with_targets(table, schema_.features.size());
  dropped_rows_ += table.rows - std::ssize(rows);
  return rows;
}

void Encoder::encode_numbers(const Strip& strip, ColumnReport& report) {
  const Column& column = strip.column;
  const auto [offset, scale] = column.scaling.front();
  const double margin = column.max / 2 - column.min / 2;
  const double low = column.min - margin, high = column.max + margin;
  float* out = strip.out;
  std::uint64_t hash = report.hash;
  for (const RowIndex row : strip.rows) {
    double value = strip.source.cells[row];
    if (std::isnan(value)) {
      ++report.missing;
      value = column.fill;
    } else if ((value < low || value > high) && report.novel++ == 0) {
      report.example = fmt::format("{}", value);
    }
    const double scaled = (value - offset) / scale;
    if (!(std::abs(scaled) <= std::numeric_limits<float>::max())) {
      throw InputError(
          fmt::format("{}: data row {}: column {}: {} is too large to compute with. If it marks a missing "
                      "value, name it with --na",
                      strip.table.name, strip.table.first_row + row + 1, quote(column.name), value));
    }
    hash = mix(hash, std::bit_cast<std::uint64_t>(value + 0.0));  // -0 + 0 is 0.
    *out = static_cast<float>(scaled);
    out += strip.stride;
  }
  report.hash = hash;
}

// An unseen level is none of the known ones.
void Encoder::encode_levels(const Strip& strip, ColumnReport& report) {
  const std::vector<Scaling>& scaling = strip.column.scaling;
  float* out = strip.out;
  for (const RowIndex row : strip.rows) {
    const double cell = strip.source.cells[row];
    int level = std::isnan(cell) ? strip.levels.level_of_word[word_of(cell)]
                                 : find_level(strip.levels.folded_levels, level_text(strip.source, cell));
    if (level == kMissingLevel) {
      ++report.missing;
      level = static_cast<int>(strip.column.fill);
    } else if (level == kUnseenLevel && report.novel++ == 0) {
      report.example = quote(level_text(strip.source, cell));
    }
    report.hash = mix(report.hash, level);
    for (int i = 0; i < std::ssize(scaling); ++i) {
      out[i] = static_cast<float>(((i == level ? 1 : 0) - scaling[i].offset) / scaling[i].scale);
    }
    out += strip.stride;
  }
}

void Encoder::encode(const Table& table, std::span<const RowIndex> rows, Dataset& data, std::vector<double>& actual) {
  const std::size_t features = schema_.features.size();
  const std::size_t inputs = data.inputs = schema_.inputs();
  const std::size_t targets = table.columns.size() - features;
  data.outputs = static_cast<int>(schema_.targets.size());
  std::vector<LevelMap> levels;
  levels.reserve(table.columns.size());
  for (std::size_t i = 0; i < table.columns.size(); ++i) levels.emplace_back(column(i), table.columns[i]);

  for (std::size_t begin = 0; begin < rows.size(); begin += kStripRows) {
    const auto some = rows.subspan(begin, std::min(kStripRows, rows.size() - begin));
    const auto first = static_cast<std::size_t>(data.rows);
    data.rows += std::ssize(some);
    data.x.resize(data.rows * inputs);
    data.y.resize(data.rows * targets);
    float* x = &data.x[first * inputs];
    for (std::size_t i = 0; i < table.columns.size(); ++i) {
      float* out = i < features ? x : &data.y[first * targets + i - features];
      const Strip strip = {table, table.columns[i], column(i), levels[i], some, out, i < features ? inputs : targets};
      (strip.column.kind == ColumnKind::kCategory ? encode_levels : encode_numbers)(strip, reports_[i]);
      if (i < features) x += strip.column.scaling.size();
    }
    for (const RowIndex row : some) {
      for (std::size_t i = features; i < table.columns.size(); ++i) actual.push_back(table.columns[i].cells[row]);
    }
  }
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
  if (!unseen.empty()) {
    notes.warnings.push_back(
        fmt::format("Levels unseen in training count as none of the known ones: {}.", listed(unseen)));
  }
  if (!outside.empty()) {
    notes.warnings.push_back(
        fmt::format("Values far outside the training range are used as they are: {}.", listed(outside)));
  }
}

}  // namespace mlptrain
