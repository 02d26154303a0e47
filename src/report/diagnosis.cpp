#include "report/diagnosis.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "report/page.hpp"

namespace mlptrain::report {
namespace {

// These thresholds are ratios of mean squared errors.
constexpr double kTie = 1.1, kClearGap = 1.5, kWideGap = 3, kStillFalling = 0.98;

// Returns the geometric mean over the targets of a's MSE over b's, which weighs the targets alike. R² would not do,
// since each set of rows has a variance of its own.
double mse_ratio(const Scores& a, const Scores& b) {
  double sum = 0;
  for (std::size_t i = 0; i < a.per_target.size(); ++i) sum += std::log(a.per_target[i].mse / b.per_target[i].mse);
  return std::exp(sum / static_cast<double>(a.per_target.size()));
}

// Compares the last fifth of the epochs with the fifth before. Under ten epochs, a loss that has not risen counts.
bool is_still_falling(const std::vector<Point>& losses) {
  const std::size_t fifth = losses.size() / 5;
  double earlier = 0, later = 0;
  for (std::size_t i = losses.size() - fifth; i < losses.size(); ++i) {
    earlier += losses[i - fifth].y;
    later += losses[i].y;
  }
  return fifth < 2 ? !losses.empty() && losses.back().y <= losses.front().y : later < kStillFalling * earlier;
}

template <class Value>
Value option(const RunSummary& summary, std::string_view name) {
  const auto found = std::ranges::find(summary.options, name, &HyperparameterList::value_type::first);
  const Value* value = found == summary.options.end() ? nullptr : std::get_if<Value>(&found->second);
  return value != nullptr ? *value : Value();
}

// Gives advice for a network that fits its training rows no better than least squares fits the test rows.
std::string underfitting_advice(const StoredRun& run) {
  const RunSummary& summary = run.summary;
  if (option<bool>(summary, "no_standardize")) return " It underfits on unscaled values: leave out --no-standardize.";
  if (summary.best_epochs.empty() || summary.best_epochs.front() == summary.epochs) {
    if (is_still_falling(run.losses.train))
      return " Its loss was still falling: train for more --epochs, or give tune a longer --time-limit.";
  }
  return option<double>(summary, "dropout") > 0 ? " It underfits, and its loss has levelled off: try less --dropout."
                                                : "";
}

}  // namespace

std::string diagnose(const StoredRun& run) {
  const RunSummary& summary = run.summary;
  if (!summary.test) return "";
  const Scores& test = *summary.test;
  const Scores* linear = run.analysis && run.analysis->linear ? &*run.analysis->linear : nullptr;
  const bool loses = linear != nullptr && mse_ratio(test, *linear) > kTie;
  std::string verdict = loses ? "The network did worse than a linear fit." : "";
  if (summary.unstable || !summary.train) return verdict;  // An unstable run already has its own warning.

  // Random test rows differ from the training rows only by chance, but a tail or a separate file may have drifted.
  const bool may_drift =
      option<std::string>(summary, "split") == "tail" || !option<std::string>(summary, "test_data").empty();
  if (may_drift && summary.val && mse_ratio(test, *summary.val) > kWideGap) {
    return fmt::format(
        "{}{}RMSE is {} on the validation rows but {} on the test rows, so those differ from the rows trained on. "
        "Training on data like them is the remedy, not other settings.",
        verdict, loses ? " " : "", readable_number(summary.val->overall.rmse), readable_number(test.overall.rmse));
  }
  if (!loses) return "";
  if (mse_ratio(test, *summary.train) < kClearGap) {
    return verdict + (mse_ratio(*summary.train, *linear) > 1 ? underfitting_advice(run) : "");
  }
  const std::string gap = fmt::format(" RMSE is {} on its training rows but {} on the test rows",
                                      readable_number(summary.train->overall.rmse), readable_number(test.overall.rmse));
  if (may_drift && !(summary.val && mse_ratio(*summary.val, *summary.train) > kClearGap)) {
    return verdict + gap + ": either those differ from the rows trained on, or it overfits.";
  }
  if (mse_ratio(*summary.train, *linear) > 1) return verdict + underfitting_advice(run);
  return verdict + gap + ", so it overfits: try --patience, --weight-decay or more rows.";
}

}  // namespace mlptrain::report
