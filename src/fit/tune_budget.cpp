#include "fit/tune_budget.hpp"

#include <algorithm>
#include <cmath>

#include "core/host_device.hpp"

namespace mlptrain {
namespace {

constexpr std::array<double, kRounds> kSharesOfTime = {0.1, 0.12, 0.18};
constexpr int kLeastFinalists = 3;

// More candidates than this mostly overfit the validation rows.
constexpr int kMostCandidates = 256;

// The last round leaves the ensemble room to train twice as long.
double longest_work(const SearchSize& size) {
  return std::max(1.0, size.max_epochs / 2) * size.epoch_rows * size.row_work;
}

double work_in_round(int round, double last_work) { return last_work / std::pow(kGrowth, kRounds - 1 - round); }

}  // namespace

double Throughput::seconds(int members, double work_each) const {
  return ceil_div(members, concurrent) * work_each * seconds_per_work + members * seconds_per_member;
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

Rounds rounds_for_time(double seconds, const Throughput& throughput, const SearchSize& size) {
  const auto seconds_for = [&](int round) { return kSharesOfTime.at(round) * std::max(seconds, 0.0); };
  // At least two waves: on a large GPU, a single wave would train for longer than most tables need.
  const int last_waves = std::max(2, ceil_div(kLeastFinalists * size.networks, throughput.concurrent));
  const double last_work =
      std::min(seconds_for(kRounds - 1) / last_waves / throughput.seconds_per_work, longest_work(size));
  Rounds rounds{};
  int most = std::max(kMostCandidates, 2 * throughput.concurrent / size.networks);
  for (int round = 0; round < kRounds; ++round) {
    const double work = work_in_round(round, last_work);
    const double waves = std::round(seconds_for(round) / throughput.seconds(throughput.concurrent, work));
    const double affordable = waves > 0 ? waves * throughput.concurrent / size.networks : 0;
    rounds[round] = {static_cast<int>(std::clamp<double>(affordable, kLeastFinalists, most)), work};
    most = std::max(kLeastFinalists, rounds[round].candidates / 2);
  }
  return rounds;
}

double work_for_waves(double wanted, double seconds, int least_members, const Throughput& throughput) {
  constexpr double kMargin = 0.96;
  const double usable = kMargin * seconds;
  if (usable <= 0) return 0;
  const double waves = std::max({2.0, std::ceil(static_cast<double>(least_members) / throughput.concurrent),
                                 std::ceil(usable / throughput.seconds(throughput.concurrent, wanted))});
  return std::clamp((usable / waves - throughput.seconds(throughput.concurrent, 0)) / throughput.seconds_per_work, 0.0,
                    wanted);
}

}  // namespace mlptrain
