// Telling whether cells, and rows, are the same.
#pragma once

#include <bit>
#include <cmath>
#include <cstdint>
#include <span>
#include <vector>

#include "table/table.hpp"

namespace mlptrain {

// Gives equal cells of a column the same number, in any table. The column need not outlive it.
class CellIdentity {
 public:
  static constexpr std::uint64_t kMissing = kWordTag;

  explicit CellIdentity(const TableColumn& column);

  [[nodiscard]] std::uint64_t operator()(double cell) const {
    if (!std::isnan(cell)) return std::bit_cast<std::uint64_t>(cell + 0.0);  // Adding 0 turns -0 into 0.
    return is_hashed_word(cell) ? std::bit_cast<std::uint64_t>(cell) : of_words_[word_of(cell)];
  }

 private:
  std::vector<std::uint64_t> of_words_;
};

using ColumnList = std::vector<const TableColumn*>;

ColumnList list_of(std::span<const TableColumn> columns);

struct RowHashOptions {
  bool as_floats = false;  // Numbers that round to the same float32 count as equal.
  bool shifted = false;    // Each column starts at another row, which shows what chance alone would give.
  int threads = 1;
};

// A hash of each of the rows' cells in these columns. Models store such hashes, so they must never change.
std::vector<std::uint64_t> row_hashes(const ColumnList& columns, std::span<const RowIndex> rows,
                                      const RowHashOptions& options);

}  // namespace mlptrain
