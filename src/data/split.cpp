#include "data/split.hpp"

#include <algorithm>
#include <cmath>

#include "core/random.hpp"
#include "mlptrain/error.hpp"

namespace mlptrain {

void check_split_options(const SplitOptions& options) {
  const auto valid = [](double share) { return share >= 0 && share < 1; };
  if (!valid(options.test_fraction)) throw InputError("--test-fraction must be at least 0 and less than 1");
  if (!valid(options.val_fraction)) throw InputError("--val-fraction must be at least 0 and less than 1");
}

Split split_rows(std::int64_t rows, const SplitOptions& options) {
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
  for (RowIndex row = 0; row < rows; ++row) {
    const std::int64_t rank = options.kind == SplitKind::kRandom ? shuffled(row) : rows - 1 - row;
    (rank < test ? split.test : rank < test + val ? split.val : split.train).push_back(row);
  }
  return split;
}

}  // namespace mlptrain
