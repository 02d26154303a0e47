#include "split/resemblance.hpp"

#include <algorithm>
#include <cmath>

#include "core/random.hpp"

namespace mlptrain {

void Distances::operator+=(const Distances& more) {
  partners += more.partners;
  controls += more.controls;
  columns += more.columns;
}

double Distances::resemblance() const {
  // Where the controls are very close too, a small difference between the two means nothing.
  constexpr double kLeastDistance = 0.05;
  return columns == 0 ? 0 : (controls - partners) / (controls + kLeastDistance * columns);
}

RankedColumn::RankedColumn(const TableColumn& column, std::span<const RowIndex> sample)
    : column_(&column),
      identity_(column),
      is_text_(column.seen(CellKind::kText).count > column.seen(CellKind::kNumber).count) {
  constexpr std::size_t kValuesPerRank = 8;
  std::vector<double> values;
  for (std::size_t i = 0; i < sample.size() && values.size() < kValuesPerRank * kRanks; ++i) {
    if (const double each = value(sample[i]); !std::isnan(each)) values.push_back(each);
  }
  std::ranges::sort(values);
  for (std::size_t i = 0; i < edges_.size() && !values.empty(); ++i) edges_[i] = values[i * values.size() / kRanks];
}

double RankedColumn::value(RowIndex row) const {
  const double cell = column_->cells[row];
  if (!is_text_ || !std::isnan(cell)) return cell;
  const std::uint64_t word = identity_(cell);
  return word == CellIdentity::kMissing ? NAN : static_cast<double>(word & ~kWordTag);
}

int RankedColumn::rank(double value) const {
  int below = 0;
  for (int step = kRanks / 2; step > 0; step /= 2) below += edges_[below + step - 1] < value ? step : 0;
  return below;
}

Distances RankedColumn::distances(const RowPairs& partners, const RowPairs& controls) const {
  constexpr int kLeastUncommonRows = 16;  // With fewer, one lucky pair would decide.
  std::array<double, kRanks> counts = {};
  const auto mean_distance = [&](const RowPairs& pairs) {
    double sum = 0, count = 0;
    for (const auto& [first, second] : pairs) {
      const double a = value(first), b = value(second);
      if (std::isnan(a) || std::isnan(b)) continue;
      const int own = rank(a), step = own - rank(b);
      counts[own] += &pairs == &partners ? 1 : 0;
      sum += step * step;
      ++count;
    }
    return sum / count;
  };
  const double near = mean_distance(partners), far = mean_distance(controls);
  double rows = 0, sum = 0, squares = 0;
  for (int each = 0; each < kRanks; ++each) {
    rows += counts[each];
    sum += counts[each] * each;
    squares += counts[each] * each * each;
  }
  if (rows - std::ranges::max(counts) < kLeastUncommonRows || (!controls.empty() && std::isnan(far))) return {};
  const double unrelated = 2 * (squares - sum * sum / rows) / (rows - 1);
  // A column that is often missing has fewer pairs, and so must clear the limit for those by itself.
  const Distances result = {near / unrelated, controls.empty() ? 1 : far / unrelated, 1};
  const bool is_chance = 2 * rows < static_cast<double>(partners.size()) &&
                         result.resemblance() < resemblance_limit(0.0, static_cast<std::size_t>(rows));
  return is_chance ? Distances() : result;
}

double resemblance_limit(double least, std::size_t pairs) {
  constexpr double kStandardErrors = 4;
  return std::max(least, kStandardErrors / std::sqrt(static_cast<double>(pairs)));
}

std::vector<std::size_t> sample_places(std::size_t count) {
  constexpr double kLeast = 4000, kPerRootOfCount = 20;
  const double wanted = std::max(kLeast, kPerRootOfCount * std::sqrt(static_cast<double>(count)));
  std::vector<std::size_t> places(std::min(count, static_cast<std::size_t>(wanted)));
  if (count == 0) return places;
  const Permutation order(count, 0, RandomUse::kSampling, 0);
  for (std::size_t i = 0; i < places.size(); ++i) places[i] = order(i);
  return places;
}

std::vector<RankedColumn> ranked_columns(const ColumnList& columns, std::size_t most,
                                         std::span<const RowIndex> sample) {
  std::vector<RankedColumn> ranked;
  const std::size_t count = std::min(most, columns.size());
  ranked.reserve(count);
  for (std::size_t i = 0; i < count; ++i) ranked.emplace_back(*columns[i * columns.size() / count], sample);
  return ranked;
}

}  // namespace mlptrain
