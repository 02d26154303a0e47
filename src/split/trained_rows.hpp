// Which rows a model has trained on, so that retraining never scores or calibrates it on them.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "split/split.hpp"

namespace mlptrain {

// Bloom filters of the rows' hashes, one for each time that the model was trained. They take two bytes a row, never
// miss a row, and take about one new row in 1,700 for a known one.
struct TrainedRows {
  static constexpr std::size_t kMostBytes = 4 << 20;

  std::vector<std::string> filters;  // None is empty.

  [[nodiscard]] bool contains(std::uint64_t hash) const;
  [[nodiscard]] std::vector<bool> contains_each(std::span<const std::uint64_t> hashes) const;

  // Null where the filters would take more than kMostBytes.
  [[nodiscard]] std::shared_ptr<const TrainedRows> with(std::vector<std::uint64_t> hashes) const;
};

struct UnseenSplit {
  Split split;
  // The rows that the shares were taken from, where the usual split would have held out seen ones. Otherwise empty.
  std::vector<RowIndex> drawn_from;
};

// Holds out no row that was seen, nor one from a group or a stretch of a log that was partly seen. `train` is empty
// where too few rows are left for that.
UnseenSplit split_unseen_rows(const std::vector<bool>& seen, const SplitKeys& keys, const SplitOptions& options,
                              int threads);

}  // namespace mlptrain
