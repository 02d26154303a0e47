#include "features/bins.hpp"

#include <algorithm>
#include <cmath>

#include "split/split.hpp"

namespace mlptrain {
namespace {

constexpr std::int64_t kQuantileRows = 20'000;

// A bin's least width, as shares of the inner range and of its edge's size. A narrower one would magnify round-off.
constexpr double kLeastWidthOfRange = 1e-4, kLeastWidthOfSize = 1e-4;

std::vector<double> quantile_edges(std::vector<float>& values, int bins) {
  std::ranges::sort(values);
  const auto quantile = [&](int i) -> double { return values[(values.size() - 1) * i / bins]; };
  const double inner_range = quantile(bins - 1) - quantile(1);
  std::vector<double> edges = {quantile(0)};
  for (int i = 1; i <= bins; ++i) {
    const double least = std::max({kLeastWidthOfRange * inner_range, kLeastWidthOfSize * std::abs(quantile(i)), 1e-30});
    if (quantile(i) - edges.back() > least) edges.push_back(quantile(i));
  }
  return edges;
}

}  // namespace

std::vector<Ramp> fit_ramps(const Dataset& data, const RowList& rows, int bins) {
  std::vector<Ramp> ramps;
  if (bins < 2) return ramps;
  const RowList sample = sample_rows(rows, kQuantileRows, 0);
  std::vector<float> values(sample->size());
  for (int input = 0; input < data.inputs; ++input) {
    std::ranges::transform(*sample, values.begin(), [&](std::size_t row) { return data.x[row * data.inputs + input]; });
    const std::vector<double> edges = quantile_edges(values, bins);
    // Together, an input's ramps vary about as much as the standardised input does.
    const double height = 1 / std::sqrt(edges.size() - 1);
    for (std::size_t i = 1; edges.size() > 2 && i < edges.size(); ++i) {
      ramps.push_back({input, static_cast<float>((edges[i - 1] + edges[i]) / 2),
                       static_cast<float>(2 * height / (edges[i] - edges[i - 1])), static_cast<float>(height)});
    }
  }
  return ramps;
}

}  // namespace mlptrain
