#include "fit/preparation.hpp"

// The caller's thread does all the work, whatever the flags that this file is built with.
#define EIGEN_DONT_PARALLELIZE
#include <fmt/core.h>

#include <Eigen/Eigenvalues>
#include <algorithm>
#include <boost/math/special_functions/erf.hpp>
#include <cfloat>
#include <numbers>
#include <set>

#include "core/setting.hpp"
#include "core/shape.hpp"
#include "features/weights.hpp"
#include "mlptrain/error.hpp"

namespace mlptrain {
namespace {

// One value of an input, and the share of the rows that have it.
struct Tie {
  float value;
  double share;
};

std::vector<Tie> ties_of(const Eigen::VectorXf& values, const Eigen::VectorXd& shares) {
  std::vector<Tie> rows(values.size()), ties;
  for (Eigen::Index i = 0; i < values.size(); ++i) rows[i] = {values[i], shares[i]};
  std::ranges::stable_sort(rows, {}, &Tie::value);
  for (const Tie& row : rows) {
    if (ties.empty() || ties.back().value != row.value) ties.push_back({row.value, 0});
    ties.back().share += row.share;
  }
  return ties;
}

// Equal values share the middle of their ranks. The knots are about evenly spaced in the result, and so dense in the
// tails. The rarest values lie beyond the last knots, so that an outlier does not stretch a segment.
InputMap::Ranks fit_ranks(int input, std::span<const Tie> ties) {
  constexpr double kStep = 0.1, kTail = 0.001, kLeastWidth = 4 * FLT_EPSILON, kSmallestValue = 1e-20;
  InputMap::Ranks ranks = {input, {}, {}};
  double below = 0;
  for (const auto& [value, share] : ties) {
    const double middle = std::clamp(below + share / 2, kTail, 1 - kTail);
    const auto normal = static_cast<float>(std::numbers::sqrt2 * boost::math::erf_inv(2 * middle - 1));
    below += share;
    if (middle == kTail) ranks = {input, {}, {}};
    const bool is_last = middle == 1 - kTail || &value == &ties.back().value;
    if (ranks.knots.empty() ||
        ((is_last || normal >= ranks.values.back() + kStep) &&
         value - ranks.knots.back() > kLeastWidth * std::max<double>(kSmallestValue, std::abs(value)))) {
      ranks.knots.push_back(value);
      ranks.values.push_back(normal);
    }
    if (is_last) break;
  }
  return ranks;
}

// Beyond the ranked values, the function goes on rising, ever more slowly. So an outlier stays tame, and a model that
// is trained further can still tell the values of a new operating range apart.
void extend(InputMap::Ranks& ranks) {
  constexpr float kRise = 0.5;
  const float low = ranks.knots.front(), high = ranks.knots.back();
  for (const float ranges : {1.0F, 4.0F, 16.0F}) {
    if (!std::isfinite(4 * ranges * (high - low) + std::abs(low) + std::abs(high))) return;
    ranks.knots.insert(ranks.knots.begin(), low - ranges * (high - low));
    ranks.values.insert(ranks.values.begin(), ranks.values.front() - kRise);
    ranks.knots.push_back(high + ranges * (high - low));
    ranks.values.push_back(ranks.values.back() + kRise);
  }
}

// Each principal component's weights on the standardised inputs, from the largest component down.
std::vector<Eigen::VectorXd> principal_components(const Eigen::MatrixXd& correlations) {
  // The first keeps a nearly constant component from becoming loud noise. One below the second is only round-off.
  constexpr double kAddedVariance = 1e-3, kLeastVariance = 1e-8;
  const Eigen::SelfAdjointEigenSolver<Eigen::MatrixXd> solver(correlations);
  std::vector<Eigen::VectorXd> components;
  for (Eigen::Index i = correlations.cols() - 1; i >= 0 && solver.eigenvalues()[i] > kLeastVariance; --i)
    components.emplace_back(solver.eigenvectors().col(i) / std::sqrt(solver.eigenvalues()[i] + kAddedVariance));
  return components;
}

// The same for the sum and the difference of the most correlated pairs. A principal component blends many inputs,
// whereas the bins of these follow one contrast, such as a distance or a drop in pressure.
std::vector<Eigen::VectorXd> pair_components(const Eigen::MatrixXd& correlations) {
  constexpr double kLeastCorrelation = 0.5, kMostCorrelation = 1 - 1e-9;  // Beyond the second, one is the other's copy.
  constexpr double kAddedVariance = 1e-6;
  Eigen::ArrayXXd strengths = correlations.array().abs();
  strengths = (strengths < kMostCorrelation).select(strengths, 0);
  std::set<std::tuple<double, Eigen::Index, Eigen::Index>, std::greater<>> pairs;
  for (Eigen::Index i = 0, partner = 0; i < strengths.cols(); ++i) {
    if (strengths.col(i).maxCoeff(&partner) < kLeastCorrelation) continue;
    const auto [first, second] = std::minmax(i, partner);
    pairs.emplace(strengths(first, second), first, second);
  }
  std::vector<Eigen::VectorXd> components;
  for (const auto& [strength, first, second] : pairs) {
    if (components.size() == 2 * InputMap::kMostPairs) break;
    for (const double sign : {-1.0, 1.0}) {
      Eigen::VectorXd& weights = components.emplace_back(Eigen::VectorXd::Zero(strengths.cols()));
      weights[first] = 1 / std::sqrt(2 + 2 * sign * correlations(first, second) + kAddedVariance);
      weights[second] = sign * weights[first];
    }
  }
  return components;
}

// `rows` holds the `numeric` inputs, after any ranking.
void fit_components(Eigen::MatrixXd rows, std::span<const int> numeric, const Eigen::VectorXd& shares, InputMap& map) {
  const Eigen::RowVectorXd means = shares.transpose() * rows;
  rows = (rows.rowwise() - means).array().colwise() * shares.array().sqrt();
  const Eigen::ArrayXd deviations = rows.colwise().norm().transpose().array().max(1e-30);
  rows.array().rowwise() /= deviations.transpose();
  const Eigen::MatrixXd correlations = rows.transpose() * rows;
  std::vector<Eigen::VectorXd> components;
  if (map.preparation.whiten) components = principal_components(correlations);
  if (map.preparation.pairs) std::ranges::move(pair_components(correlations), std::back_inserter(components));
  std::vector<Eigen::Index> used;
  for (Eigen::Index i = 0; i < rows.cols(); ++i) {
    if (std::ranges::all_of(components, [&](const Eigen::VectorXd& each) { return each[i] == 0; })) continue;
    used.push_back(i);
    map.whitened.push_back(numeric[i]);
  }
  for (Eigen::VectorXd& weights : components) {
    weights.array() /= deviations;
    for (const Eigen::Index i : used) map.weights.push_back(static_cast<float>(weights[i]));
    map.biases.push_back(static_cast<float>(-means.dot(weights)));
  }
}

}  // namespace

InputMap fit_input_map(const TrainingSet& set, const Preparation& preparation) {
  constexpr std::int64_t kMostRows = 20'000;
  const RowList sample = sample_rows(set.train, kMostRows, 0);
  const int inputs = set.data.inputs;
  Eigen::MatrixXf rows(sample->size(), inputs);
  Eigen::VectorXd shares(sample->size());
  for (Eigen::Index i = 0; const std::size_t row : *sample) {
    rows.row(i) = Eigen::RowVectorXf::Map(&set.data.x[row * inputs], inputs);
    shares[i++] = weight_of(set.weights, row);
  }
  shares /= shares.sum();

  InputMap map = {preparation, inputs};
  std::vector<int> numeric;
  for (int input = 0; input < inputs; ++input) {
    const std::vector<Tie> ties = ties_of(rows.col(input), shares);
    if (ties.size() <= 2) continue;
    numeric.push_back(input);
    if (!preparation.rank) continue;
    if (InputMap::Ranks ranks = fit_ranks(input, ties); ranks.knots.size() > 1)
      extend(map.ranks.emplace_back(std::move(ranks)));
  }
  if ((!preparation.whiten && !preparation.pairs) || numeric.empty()) return map;
  const std::size_t added =
      (preparation.whiten ? numeric.size() : 0) + (preparation.pairs ? 2 * InputMap::kMostPairs : 0);
  if (std::ssize(numeric) > kMaxWhitenedInputs || inputs + added > kMaxInputs) {
    throw InputError(
        fmt::format("{} would add {} inputs to {}; it can work on up to {} numeric inputs, and make {} in all",
                    setting(preparation.whiten ? "whiten" : "pairs"), added, inputs, kMaxWhitenedInputs, kMaxInputs));
  }
  Eigen::MatrixXd ranked(sample->size(), numeric.size());
  Eigen::RowVectorXf mapped(inputs);
  for (Eigen::Index i = 0; const std::size_t row : *sample) {
    map.apply(std::span(set.data.x).subspan(row * inputs, inputs), mapped.data());
    ranked.row(i++) = mapped(numeric).cast<double>();
  }
  fit_components(std::move(ranked), numeric, shares, map);
  return map;
}

}  // namespace mlptrain
