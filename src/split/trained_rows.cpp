#include "split/trained_rows.hpp"

#include <algorithm>
#include <numeric>

#include "table/hash.hpp"

namespace mlptrain {
namespace {

// Models store the filters, so these two must never change.
constexpr int kProbes = 8;
std::size_t probed_bit(std::uint64_t hash, int probe, const std::string& filter) {
  return ((scrambled(hash + probe) >> 32) * 8 * filter.size()) >> 32;
}

// The latest rows come last.
void sort_by_time(std::vector<RowIndex>& rows, const SplitKeys& keys) {
  if (!keys.recency.empty()) std::ranges::stable_sort(rows, {}, [&](RowIndex row) { return keys.recency[row]; });
}

// A row of a log whose neighbours were trained on is as good as seen, and so is one of a group.
std::vector<bool> with_relatives(const std::vector<bool>& seen, const SplitKeys& keys, SplitKind kind) {
  constexpr std::size_t kRowsPerStretch = 32, kRowsPerSeenRow = 4;
  std::vector<std::int32_t> units = keys.groups;
  if (units.empty() && kind != SplitKind::kTail) return seen;
  if (units.empty()) {
    std::vector<RowIndex> in_order(seen.size());
    std::iota(in_order.begin(), in_order.end(), 0);
    sort_by_time(in_order, keys);
    units.resize(seen.size());
    for (std::size_t i = 0; i < seen.size(); ++i) units[in_order[i]] = static_cast<std::int32_t>(i / kRowsPerStretch);
  }
  std::vector<std::size_t> rows(std::ranges::max(units) + 1), seen_rows(rows.size());
  for (std::size_t row = 0; row < seen.size(); ++row) {
    ++rows[units[row]];
    seen_rows[units[row]] += seen[row] ? 1 : 0;
  }
  std::vector<bool> result = seen;
  for (std::size_t row = 0; row < seen.size(); ++row)
    result[row] = seen[row] || kRowsPerSeenRow * seen_rows[units[row]] > rows[units[row]];
  return result;
}

}  // namespace

bool TrainedRows::contains(std::uint64_t hash) const {
  return std::ranges::any_of(filters, [&](const std::string& filter) {
    for (int probe = 0; probe < kProbes; ++probe) {
      const std::size_t bit = probed_bit(hash, probe, filter);
      if ((filter[bit / 8] >> bit % 8 & 1) == 0) return false;
    }
    return true;
  });
}

std::vector<bool> TrainedRows::contains_each(std::span<const std::uint64_t> hashes) const {
  std::vector<bool> found(hashes.size());
  for (std::size_t i = 0; i < hashes.size(); ++i) found[i] = contains(hashes[i]);
  return found;
}

std::shared_ptr<const TrainedRows> TrainedRows::with(std::vector<std::uint64_t> hashes) const {
  constexpr std::size_t kBytesPerRow = 2, kLeastBytes = 1024;
  std::erase_if(hashes, [&](std::uint64_t hash) { return contains(hash); });
  const std::size_t bytes = std::max(kLeastBytes, kBytesPerRow * hashes.size());
  if (std::transform_reduce(filters.begin(), filters.end(), bytes, std::plus(), std::ranges::size) > kMostBytes)
    return nullptr;
  auto result = std::make_shared<TrainedRows>(*this);
  if (hashes.empty()) return result;
  std::string& filter = result->filters.emplace_back(bytes, '\0');
  for (const std::uint64_t hash : hashes) {
    for (int probe = 0; probe < kProbes; ++probe) {
      const std::size_t bit = probed_bit(hash, probe, filter);
      filter[bit / 8] = static_cast<char>(filter[bit / 8] | 1 << bit % 8);
    }
  }
  return result;
}

UnseenSplit split_unseen_rows(const std::vector<bool>& seen, const SplitKeys& keys, const SplitOptions& options,
                              int threads) {
  constexpr std::size_t kRowsPerMistake = 20;  // The filters err, and the usual split may begin within a stretch.
  UnseenSplit result = {split_rows(std::ssize(seen), keys, options, threads), {}};
  Split& split = result.split;
  if (split.train.empty()) return result;
  const std::vector<bool> is_barred = with_relatives(seen, keys, options.kind);
  const auto barred = [&](RowIndex row) { return is_barred[row]; };
  const auto was_seen = [&](RowIndex row) { return seen[row]; };
  const auto held_out = {&split.test, &split.calibration, &split.val};
  const bool serves = std::ranges::all_of(held_out, [&](const std::vector<RowIndex>* rows) {
    return kRowsPerMistake * std::ranges::count_if(*rows, was_seen) <= rows->size();
  });
  if (serves) {
    for (std::vector<RowIndex>* rows : held_out) std::erase_if(*rows, was_seen);
    return result;
  }
  for (RowIndex row = 0; row < std::ssize(seen); ++row) {
    if (!barred(row)) result.drawn_from.push_back(row);
  }
  split = split_rows(result.drawn_from, keys, options, threads);
  if (split.train.empty()) return result;
  // The seen rows of a group that is held out go nowhere.
  std::vector<bool> is_held_out(keys.groups.empty() ? 0 : std::ranges::max(keys.groups) + 1);
  for (const std::vector<RowIndex>* rows : held_out) {
    for (std::size_t i = 0; i < rows->size() && !keys.groups.empty(); ++i) is_held_out[keys.groups[(*rows)[i]]] = true;
  }
  for (RowIndex row = 0; row < std::ssize(seen); ++row) {
    if (barred(row) && (keys.groups.empty() || !is_held_out[keys.groups[row]])) split.train.push_back(row);
  }
  std::ranges::sort(split.train);
  if (options.kind == SplitKind::kTail && keys.groups.empty()) sort_by_time(split.train, keys);
  return result;
}

}  // namespace mlptrain
