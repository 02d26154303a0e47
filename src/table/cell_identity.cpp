#include "table/cell_identity.hpp"

#include <algorithm>
#include <cfloat>

#include "table/hash.hpp"
#include "table/workers.hpp"

namespace mlptrain {

CellIdentity::CellIdentity(const TableColumn& column) {
  for (const Word& word : column.words)
    of_words_.push_back(word.kind == CellKind::kMissing ? kMissing
                                                        : std::bit_cast<std::uint64_t>(hashed_word(word.text)));
}

ColumnList list_of(std::span<const TableColumn> columns) {
  ColumnList list(columns.size());
  std::ranges::transform(columns, list.begin(), [](const TableColumn& column) { return &column; });
  return list;
}

std::vector<std::uint64_t> row_hashes(const ColumnList& columns, std::span<const RowIndex> rows,
                                      const RowHashOptions& options) {
  constexpr std::size_t kRowsPerTask = 4096;
  std::vector<CellIdentity> identities;
  identities.reserve(columns.size());
  for (const TableColumn* column : columns) identities.emplace_back(*column);
  std::vector<std::uint64_t> hashes(rows.size());
  Workers workers(options.threads, std::ssize(rows) * std::ssize(columns));
  workers.for_each((rows.size() + kRowsPerTask - 1) / kRowsPerTask, [&](std::size_t task) {
    const std::size_t begin = task * kRowsPerTask, end = std::min(rows.size(), begin + kRowsPerTask);
    for (std::size_t column = 0; column < columns.size(); ++column) {
      const std::size_t shift = options.shifted ? scrambled(column) % rows.size() : 0;
      for (std::size_t i = begin; i < end; ++i) {
        double cell = columns[column]->cells[rows[i + shift < rows.size() ? i + shift : i + shift - rows.size()]];
        if (options.as_floats && std::abs(cell) < FLT_MAX) cell = static_cast<float>(cell);
        hashes[i] = mix(hashes[i], identities[column](cell));
      }
    }
    for (std::size_t i = begin; i < end; ++i) hashes[i] = scrambled(hashes[i]);
  });
  return hashes;
}

}  // namespace mlptrain
