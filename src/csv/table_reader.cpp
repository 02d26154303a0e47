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
namespace {

constexpr std::int64_t kRowsBetweenChecks = 1024;  // Divides 2^31, the first count over the limit.

}  // namespace

TableReader::TableReader(const std::string& path, const ReadOptions& options,
                         const std::vector<std::string>& expected_names)
    : TableReader(LineReader(path, options.encoding), options, expected_names) {}

TableReader::TableReader(LineReader lines, const ReadOptions& options, const std::vector<std::string>& expected_names)
    : classifier_(options.na),
      layout_(find_layout(lines, options, classifier_, expected_names)),
      names_(layout_.names, lines.name(), layout_.describe()),
      rows_(std::move(lines), layout_, classifier_, options.strict),
      row_(rows_.next()),
      memory_bytes_(usable_memory_bytes()) {
  table_.name = rows_.lines().name();
}

void TableReader::select(std::size_t column, bool known_category) {
  selected_.push_back({column, {classifier_, {layout_.decimal_marks[column], layout_.assume_point, known_category}}});
  start_column(selected_.back());
}

void TableReader::start_column(const Selected& selected) {
  TableColumn& column = table_.columns.emplace_back();
  column.name = names_[selected.index];
  column.blank_name = layout_.header_line > 0 && layout_.names[selected.index].empty();
}

Table TableReader::take() {
  Table table = std::exchange(table_, {table_.name, table_.first_row + table_.rows, 0, {}});
  for (Selected& selected : selected_) {
    selected.builder.restart();
    start_column(selected);
  }
  return table;
}

void TableReader::read(std::int64_t rows) {
  for (std::int64_t count = 0; count < rows && row_ != nullptr; ++count) {
    TableColumn* column = table_.columns.data();
    for (Selected& selected : selected_) {
      selected.sum += selected.last;
      selected.peak = std::max(selected.peak, std::abs(selected.last));
      selected.last_kind = selected.builder.append(row_->cells[selected.index], row_->line, *column);
      selected.last = selected.last_kind == CellKind::kNumber ? column->cells[table_.rows] : 0;
      ++column;
    }
    if (++table_.rows % kRowsBetweenChecks == 0) check_size();
    row_ = rows_.next();
    if (row_ == nullptr) drop_unlabelled_totals();
  }
}

// The last row is totals if most of its numbers are their columns' sums, and larger than anything above them.
void TableReader::drop_unlabelled_totals() {
  constexpr std::int64_t kMinRows = 5;
  int numbers = 0, sums = 0;
  for (const Selected& column : selected_) {
    if (column.last == 0) continue;
    ++numbers;
    const bool is_sum = std::abs(column.last - column.sum) <= 1e-4 * std::abs(column.sum);
    sums += is_sum && std::abs(column.last) > column.peak ? 1 : 0;
  }
  const bool rest_is_empty = std::ranges::all_of(
      selected_, [](const Selected& column) { return column.last != 0 || column.last_kind != CellKind::kNumber; });
  const bool lone_sum = sums == 1 && numbers == 1 && selected_.size() > 1 && rest_is_empty;
  if (table_.first_row + table_.rows < kMinRows || !(lone_sum || (sums >= 2 && 2 * sums >= numbers))) return;
  --table_.rows;
  for (std::size_t i = 0; i < selected_.size(); ++i) {
    table_.columns[i].cells.pop_back();
    --table_.columns[i].seen(selected_[i].last_kind).count;
  }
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
