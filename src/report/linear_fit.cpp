#include "report/linear_fit.hpp"

// The caller's thread does all the work, whatever the flags that this file is built with.
#define EIGEN_DONT_PARALLELIZE
#include <Eigen/Cholesky>
#include <Eigen/Core>
#include <algorithm>

namespace mlptrain::report {
namespace {

using Eigen::MatrixXd;
using Eigen::VectorXd;

constexpr std::size_t kBlockRows = 256;

// Added to the unit diagonal of the inputs' correlations. It settles exact collinearity, as among a category's
// levels, and is too small to move a score.
constexpr double kRidge = 1e-10;

}  // namespace

std::vector<double> linear_predictions(const TrainingSet& set, std::span<const RowIndex> fit_rows,
                                       std::span<const RowIndex> rows) {
  const Eigen::Index inputs = set.data.inputs, targets = set.data.outputs;
  const auto x_of = [&](RowIndex row) {
    return Eigen::VectorXf::Map(&set.data.x[row * inputs], inputs).cast<double>();
  };
  const auto y_of = [&](RowIndex row) { return VectorXd::Map(&set.actual[row * targets], targets); };

  VectorXd x_mean = VectorXd::Zero(inputs), y_mean = VectorXd::Zero(targets);
  for (const RowIndex row : fit_rows) {
    x_mean += x_of(row);
    y_mean += y_of(row);
  }
  x_mean /= static_cast<double>(fit_rows.size());
  y_mean /= static_cast<double>(fit_rows.size());

  // The normal equations of the centred data: (X'X) slopes = X'Y. A block holds a row in each column.
  MatrixXd gram = MatrixXd::Zero(inputs, inputs), slopes = MatrixXd::Zero(inputs, targets), x, y;
  for (std::size_t first = 0; first < fit_rows.size(); first += kBlockRows) {
    const auto count = static_cast<Eigen::Index>(std::min(kBlockRows, fit_rows.size() - first));
    x.resize(inputs, count);
    y.resize(targets, count);
    for (Eigen::Index i = 0; i < count; ++i) {
      x.col(i) = x_of(fit_rows[first + i]) - x_mean;
      y.col(i) = y_of(fit_rows[first + i]) - y_mean;
    }
    gram.selfadjointView<Eigen::Lower>().rankUpdate(x);
    slopes.noalias() += x * y.transpose();
  }
  for (Eigen::Index i = 0; i < inputs; ++i) gram(i, i) = gram(i, i) > 0 ? gram(i, i) * (1 + kRidge) : 1;
  gram.llt().solveInPlace(slopes);

  std::vector<double> predicted;
  predicted.reserve(rows.size() * targets);
  VectorXd centred(inputs);
  for (const RowIndex row : rows) {
    centred = x_of(row) - x_mean;
    for (Eigen::Index t = 0; t < targets; ++t) predicted.push_back(y_mean[t] + slopes.col(t).dot(centred));
  }
  return predicted;
}

}  // namespace mlptrain::report
