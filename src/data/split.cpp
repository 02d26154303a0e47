#include "data/split.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "core/random.hpp"
#include "data/workers.hpp"
#include "mlptrain/error.hpp"

namespace mlptrain {

void check_split_options(const SplitOptions& options) {
  const auto valid = [](double share) { return share >= 0 && share < 1; };
  if (!valid(options.test_fraction)) throw InputError("--test-fraction must be at least 0 and less than 1");
  if (!valid(options.val_fraction)) throw InputError("--val-fraction must be at least 0 and less than 1");
}

Split split_rows(std::int64_t rows, const SplitOptions& options, int threads) {
  const auto share_of = [](std::int64_t count, double share) -> std::int64_t {
    return share > 0 ? std::max(1LL, std::llround(share * static_cast<double>(count))) : 0;
  };
  const std::int64_t test = share_of(rows, options.test_fraction);
  const std::int64_t val = share_of(rows - test, options.val_fraction);
  Split split;
  if (test + val >= rows) return split;
  split.train.reserve(rows - test - val);
  split.val.reserve(val);
  split.test.reserve(test);
  const Permutation shuffled(static_cast<std::uint32_t>(rows), options.seed, RandomUse::kSplit, 0);
  constexpr std::int64_t kRowsPerTask = 1 << 14;
  std::vector<std::uint8_t> sides(rows);
  Workers(threads, rows).for_each((rows + kRowsPerTask - 1) / kRowsPerTask, [&](std::size_t task) {
    const std::int64_t first = static_cast<std::int64_t>(task) * kRowsPerTask;
    for (std::int64_t row = first; row < std::min(rows, first + kRowsPerTask); ++row) {
      const std::int64_t rank = options.kind == SplitKind::kRandom ? shuffled(row) : rows - 1 - row;
      sides[row] = (rank >= test ? 1 : 0) + (rank >= test + val ? 1 : 0);
    }
  });
  const std::array lists = {&split.test, &split.val, &split.train};
  for (RowIndex row = 0; row < rows; ++row) lists[sides[row]]->push_back(row);
  return split;
}

}  // namespace mlptrain
