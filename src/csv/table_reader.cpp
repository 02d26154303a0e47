#include "csv/table_reader.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "core/dataset.hpp"
#include "data/memory.hpp"
#include "data/words.hpp"
#include "mlptrain/error.hpp"

namespace mlptrain {

TableReader::TableReader(const std::string& path, const ReadOptions& options,
                         const std::vector<std::string>& expected_names, int threads)
    : TableReader(LineReader(path, options.encoding), options, expected_names, threads) {}

TableReader::TableReader(LineReader lines, const ReadOptions& options, const std::vector<std::string>& expected_names,
                         int threads)
    : classifier_(options.na),
      layout_(find_layout(lines, options, classifier_, expected_names)),
      names_(layout_.names, lines.name(), layout_.describe()),
      rows_(std::move(lines), layout_, classifier_, options.strict),
      blocks_(rows_, selected_, threads),
      memory_bytes_(usable_memory_bytes()) {
  table_.name = rows_.lines().name();
}

void TableReader::select(std::size_t column, bool known_category) {
  selected_.push_back({column, {classifier_, {layout_.decimal_marks[column], layout_.assume_point, known_category}}});
  sums_.emplace_back();
  start_column(selected_.back());
}

void TableReader::start_column(const SelectedColumn& selected) {
  TableColumn& column = table_.columns.emplace_back();
  column.name = names_[selected.index];
  column.blank_name = layout_.header_line > 0 && layout_.names[selected.index].empty();
}

Table TableReader::take() {
  Table table = std::exchange(table_, {table_.name, table_.first_row + table_.rows, 0, {}});
  for (std::size_t i = 0; i < sums_.size() && !finished(); ++i) sums_[i].add(table.columns[i].cells, table.rows);
  for (SelectedColumn& selected : selected_) {
    selected.builder.restart();
    start_column(selected);
  }
  return table;
}

void TableReader::read(std::int64_t rows) {
  while (rows > 0 && !finished()) {
    rows -= blocks_.append_to(table_, rows);
    check_size();
    if (finished()) drop_unlabelled_totals();
  }
}

void TableReader::Sum::add(const Cells& cells, std::size_t rows) {
  for (std::size_t row = 0; row < rows; ++row) {
    if (std::isnan(cells[row])) continue;
    total += cells[row];
    peak = std::max(peak, std::abs(cells[row]));
  }
}

// The last row is totals if most of its numbers are their columns' sums, and larger than anything above them.
void TableReader::drop_unlabelled_totals() {
  constexpr std::int64_t kMinRows = 5;
  if (table_.rows == 0 || table_.first_row + table_.rows < kMinRows) return;
  const std::size_t last = table_.rows - 1;
  int numbers = 0, zeros = 0, sums = 0;
  for (std::size_t i = 0; i < selected_.size(); ++i) {
    const Cells& cells = table_.columns[i].cells;
    const double value = cells[last];
    if (std::isnan(value) || table_.columns[i].seen(CellKind::kNumber).count == 0) continue;
    ++(value == 0 ? zeros : numbers);
    std::size_t row = 0;
    while (row < last && !(std::abs(cells[row]) >= std::abs(value))) ++row;
    if (row < last) continue;
    Sum sum = sums_[i];
    sum.add(cells, last);
    sums += std::abs(value - sum.total) <= 1e-4 * std::abs(sum.total) && std::abs(value) > sum.peak ? 1 : 0;
  }
  const bool lone_sum = sums == 1 && numbers == 1 && selected_.size() > 1 && zeros == 0;
  if (!lone_sum && (sums < 2 || 2 * sums < numbers)) return;
  --table_.rows;
  for (TableColumn& column : table_.columns) column.pop_back();
  rows_.count_totals_row();
}

// A table that starts at the file's first row and has outgrown any batch is being read whole, so the file's size tells
// early how large it will get.
void TableReader::check_size() const {
  constexpr double kBytesPerCell = sizeof(double) + sizeof(float);  // As read, and encoded.
  constexpr double kBytesPerRow = 32;
  constexpr double kBytesToJudgeBy = 128 << 20;
  if (table_.rows > std::numeric_limits<RowIndex>::max()) {
    throw InputError(fmt::format("{} has more than the limit of 2,147,483,647 rows", table_.name));
  }
  const double bytes =
      static_cast<double>(table_.rows) * (kBytesPerCell * static_cast<double>(selected_.size()) + kBytesPerRow);
  const double progress = table_.first_row == 0 && bytes > kBytesToJudgeBy ? rows_.lines().progress() : 0;
  const double expected = progress > 0 ? bytes / progress : bytes;
  const double doubt = 1.25 + memory_bytes_ / 4 / bytes;  // The rest of a file may pack less tightly than its start.
  if (bytes > memory_bytes_ || expected > doubt * memory_bytes_) refuse_size(table_.name, expected, memory_bytes_);
}

void TableReader::add_notes(DataNotes& notes) const {
  notes.facts.push_back(fmt::format("Read {} from {} ({}).", counted(table_.first_row + table_.rows, "row"),
                                    table_.name, layout_.describe()));
  if (const auto skipped = rows_.skipped(); !skipped.empty()) {
    notes.facts.push_back(fmt::format("Skipped {}.", listed(skipped)));
  }
  if (const auto line = rows_.cut_short_line()) {
    notes.warnings.push_back(fmt::format("{}:{}: the last line is cut short, and was skipped.", table_.name, *line));
  }
}

}  // namespace mlptrain
