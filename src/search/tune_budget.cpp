#include "search/tune_budget.hpp"

#include <algorithm>
#include <cmath>

#include "core/host_device.hpp"

namespace mlptrain {
namespace {

constexpr std::array<double, kRounds> kSharesOfTime = {0.1, 0.12, 0.18};
constexpr int kLeastFinalists = 3;

// More candidates than this mostly find the luck in the validation rows.
constexpr int kMostCandidates = 256;

// The last round leaves the ensemble room to train twice as long.
double longest_work(const SearchSize& size) {
  return std::max(1.0, size.most_epochs / 2) * size.epoch_rows * size.row_work;
}

double work_in_round(int round, double last_work) { return last_work / std::pow(kGrowth, kRounds - 1 - round); }

}  // namespace

double Pace::seconds(int members, double work_each) const {
  return ceil_div(members, lanes) * work_each * seconds_per_work + members * seconds_per_member;
}

Rounds rounds_for_trials(int trials, const SearchSize& size) {
  constexpr double kUsualRows = 1e6, kLeastEpochs = 3, kMostEpochs = 300;
  const double rows = std::clamp(kUsualRows, kLeastEpochs * size.epoch_rows, kMostEpochs * size.epoch_rows);
  const double last_work = std::min(rows * size.row_work, longest_work(size));
  Rounds rounds{};
  for (int round = 0, candidates = trials; round < kRounds; ++round) {
    rounds[round] = {candidates, work_in_round(round, last_work)};
    candidates = std::min(candidates, std::max(kLeastFinalists, ceil_div(candidates, kGrowth)));
  }
  return rounds;
}

Rounds rounds_for_time(double seconds, const Pace& pace, const SearchSize& size) {
  const auto seconds_for = [&](int round) { return kSharesOfTime.at(round) * std::max(seconds, 0.0); };
  // Two waves at least: on a wide device, one would spend the whole round on a length that few tables need.
  const int last_waves = std::max(2, ceil_div(kLeastFinalists * size.networks, pace.lanes));
  const double last_work = std::min(seconds_for(kRounds - 1) / last_waves / pace.seconds_per_work, longest_work(size));
  Rounds rounds{};
  int most = std::max(kMostCandidates, 2 * pace.lanes / size.networks);
  for (int round = 0; round < kRounds; ++round) {
    const double work = work_in_round(round, last_work);
    const double waves = std::round(seconds_for(round) / pace.seconds(pace.lanes, work));
    const double affordable = waves > 0 ? waves * pace.lanes / size.networks : 0;
    rounds[round] = {static_cast<int>(std::clamp<double>(affordable, kLeastFinalists, most)), work};
    most = std::max(kLeastFinalists, rounds[round].candidates / 2);
  }
  return rounds;
}

double work_for_waves(double wanted, double seconds, int least_members, const Pace& pace) {
  constexpr double kMargin = 0.96;
  const double usable = kMargin * seconds;
  if (usable <= 0) return 0;
  const double waves = std::max({2.0, std::ceil(static_cast<double>(least_members) / pace.lanes),
                                 std::ceil(usable / pace.seconds(pace.lanes, wanted))});
  return std::clamp((usable / waves - pace.seconds(pace.lanes, 0)) / pace.seconds_per_work, 0.0, wanted);
}

double finishing_seconds(const TrainingSet& set, const Shape& shape, int members, const Pace& pace) {
  // Plots and syncing files; a value formatted and read back; a weight in the model and the checkpoint; and the
  // report's arithmetic, which has one CPU thread and bounds of its own.
  constexpr double kFixed = 0.7, kPerTestValue = 1e-6, kPerWeight = 2e-7, kPerReportProduct = 1e-10;
  constexpr double kMostImportanceProducts = 2e10, kMostLinearInputs = 1024;
  const double weights = static_cast<double>(shape.parameter_count()) * members;
  const auto test_rows = static_cast<double>(set.test->size());
  const double importance =
      std::min(100 * weights * static_cast<double>(set.schema.features.size()), kMostImportanceProducts);
  const double linear_fit = shape.inputs <= kMostLinearInputs ? 10 * std::pow(shape.inputs, 3) : 0;
  const double predicting = test_rows * weights / 2 * pace.seconds_per_work / pace.lanes;
  return kFixed + predicting + kPerTestValue * test_rows * shape.outputs + kPerWeight * weights +
         kPerReportProduct * (importance + linear_fit);
}

}  // namespace mlptrain
