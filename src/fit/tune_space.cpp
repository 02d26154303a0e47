#include "fit/tune_space.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <numeric>
#include <set>

#include "core/setting.hpp"
#include "mlptrain/error.hpp"
#include "split/split.hpp"

namespace mlptrain {
namespace {

struct PortfolioEntry {
  int layers, width;
  Activation activation;
  int bins, batch_size;
  double learning_rate, dropout, weight_decay;
  int small_layers;  // Where few weights are allowed.
};

constexpr std::array<PortfolioEntry, 8> kPortfolio = {{{3, 64, Activation::kRelu, 48, 128, 0.006, 0.01, 0.1, 2},
                                                       {5, 64, Activation::kRelu, 0, 128, 0.006, 0.01, 0.1, 2},
                                                       {3, 128, Activation::kSilu, 8, 256, 0.008, 0, 0.03, 3},
                                                       {3, 64, Activation::kRelu, 16, 128, 0.008, 0.02, 0.1, 3},
                                                       {3, 128, Activation::kSilu, 32, 256, 0.008, 0.05, 0.1, 1},
                                                       {3, 96, Activation::kSilu, 0, 128, 0.006, 0, 0.1, 2},
                                                       {3, 128, Activation::kRelu, 32, 256, 0.008, 0, 0.1, 4},
                                                       {3, 128, Activation::kRelu, 0, 256, 0.008, 0.1, 0.3, 3}}};

constexpr int kMostRamps = 640, kLeastBins = 3;                                  // Wide tables get fewer bins, or none.
constexpr std::size_t kStepsPerEpoch = 32, kLeastBatch = 32, kUsualBatch = 128;  // Small tables get smaller batches.
constexpr std::int64_t kLeastRows = 256;

constexpr int kRefittedNetworks = 8;
constexpr std::int64_t kWeightsOfAUsefulMember = 12'000, kFewWeights = 5000;
constexpr int kLeastUsefulWidth = 4, kWidthForDropout = 48;

int numeric_inputs(const Schema& schema) {
  std::size_t count = schema.inputs();
  for (const Column& column : schema.features) count -= column.scaling.size() - (column.kind == ColumnKind::kNumber);
  return static_cast<int>(count);
}

// A ramp's own constants take room too.
std::int64_t stored_numbers(const Shape& shape) {
  return static_cast<std::int64_t>(shape.parameter_count() + shape.ramps.size() * sizeof(Ramp) / sizeof(float));
}

std::int64_t weights_each(const TrainingSet& set, const TuneSpec& spec) {
  return spec.max_weights ? *spec.max_weights / *refitted_networks(set, spec) : INT64_MAX;
}

// Narrows the layers until the network fits, unless they were chosen. False if it cannot.
bool shrink(Candidate& candidate, const PortfolioEntry& entry, TrainingDevice& device, const TuneSpec& spec) {
  const std::int64_t most = weights_each(device.set(), spec);
  Architecture& architecture = candidate.architecture;
  const auto fits = [&] { return stored_numbers(device.shape(architecture)) <= most; };
  if (fits() || !spec.hidden.empty()) return fits();
  const auto affordable = static_cast<int>(std::sqrt(most) / std::max(1, numeric_inputs(device.set().schema)));
  architecture.bins = affordable < kLeastBins ? 0 : std::min(architecture.bins, affordable);
  for (int width = entry.width; width > 0 && !fits(); --width) {
    architecture.hidden.assign(most < kFewWeights ? entry.small_layers : entry.layers, width);
  }
  if (architecture.hidden.front() < kWidthForDropout) {  // It has too little room to overfit, and needs large steps.
    candidate.settings.dropout = 0;
    candidate.settings.weight_decay /= 10;
    candidate.settings.learning_rate *= 2;
  }
  return fits();
}

}  // namespace

double row_work(const Shape& shape, std::int64_t batch_size) {
  constexpr double kPerRow = 500, kRowsPerUpdate = 16;
  const double per_unit = shape.activation == Activation::kSilu ? 16 : 8;
  const double units = std::accumulate(shape.hidden.begin(), shape.hidden.end(), shape.inputs);
  const auto parameters = static_cast<double>(shape.parameter_count());
  return parameters * (1 + kRowsPerUpdate / static_cast<double>(batch_size)) + per_unit * units + kPerRow;
}

std::optional<int> refitted_networks(const TrainingSet& set, const TuneSpec& spec) {
  if (spec.ensemble) return spec.ensemble;
  if (spec.max_weights)
    return std::clamp<std::int64_t>(*spec.max_weights / kWeightsOfAUsefulMember, 1, kRefittedNetworks);
  // Every candidate has left out the latest rows, which matter most.
  if (set.split.kind == SplitKind::kTail && set.val->empty()) return kRefittedNetworks;
  return std::nullopt;
}

bool has_room_for(int inputs, const TrainingSet& set, const TuneSpec& spec) {
  const Shape shape = {inputs, spec.hidden.empty() ? Hidden{kLeastUsefulWidth} : spec.hidden, set.data.outputs};
  return stored_numbers(shape) <= weights_each(set, spec);
}

std::vector<Candidate> portfolio(TrainingDevice& device, const TuneSpec& spec) {
  const TrainingSet& set = device.set();
  const std::size_t usual_batch =
      std::clamp(std::bit_floor(set.train->size() / kStepsPerEpoch), kLeastBatch, kUsualBatch);
  const int most_bins = kMostRamps / std::max(1, numeric_inputs(set.schema));
  std::vector<Candidate> candidates;
  for (const PortfolioEntry& entry : kPortfolio) {
    Candidate candidate = {{spec.hidden.empty() ? Hidden(entry.layers, entry.width) : spec.hidden, entry.activation,
                            most_bins < kLeastBins ? 0 : std::min(entry.bins, most_bins)},
                           {.batch_size = static_cast<std::int64_t>(entry.batch_size * usual_batch / kUsualBatch),
                            .learning_rate = entry.learning_rate,
                            .dropout = entry.dropout,
                            .weight_decay = entry.weight_decay,
                            .schedule = Schedule::kCosine,
                            .warmup = kWarmupForCosine}};
    if (spec.ensemble == 1) candidate.architecture = {candidate.architecture.hidden};  // As a .pt file can hold it.
    if (!shrink(candidate, entry, device, spec)) continue;
    const int bins = device.bins_that_fit(candidate.architecture);
    candidate.architecture.bins = bins < kLeastBins ? 0 : bins;
    candidates.push_back(std::move(candidate));
  }
  if (!candidates.empty()) return candidates;
  const Shape least = {set.data.inputs, spec.hidden.empty() ? Hidden{1} : spec.hidden, set.data.outputs};
  throw InputError(fmt::format("{} is too few: the smallest model, of {}, has {}",
                               setting("max_weights", std::to_string(*spec.max_weights)), least.describe(),
                               stored_numbers(least) * *refitted_networks(set, spec)));
}

std::vector<Holdout> plan_holdouts(const TrainingSet& set, double val_fraction) {
  // With too few validation rows the choice is left to chance, and intervals are rough. Very many only cost time.
  constexpr double kEnoughRows = 1000, kMostRows = 20'000, kUsualFoldShare = 0.1;
  constexpr std::int64_t kMostNetworks = 6, kDependentFolds = 4, kManyGroups = 40;
  if (!set.val->empty()) return {2, Holdout{.is_validation = true}};
  const bool grouped = !set.keys.groups.empty();
  std::set<std::int32_t> groups;
  for (std::size_t i = 0; grouped && i < set.train->size(); ++i) groups.insert(set.keys.groups[(*set.train)[i]]);
  const std::int64_t units = grouped ? std::ssize(groups) : std::ssize(*set.train);
  if (units < 2) {
    throw InputError(
        fmt::format("tune needs at least 2 training {}, one to learn from and one to judge by, and has only 1 {}",
                    grouped ? "groups" : "rows", grouped ? "group" : "sample"));
  }
  const auto folds_of = [&](double share) { return std::clamp<std::int64_t>(std::llround(1 / share), 2, units); };
  const auto rows = static_cast<double>(set.train->size());
  // In time-ordered data, only the latest rows are a fair test.
  if (set.split.kind == SplitKind::kTail) return {2, Holdout{0, static_cast<int>(folds_of(val_fraction))}};

  std::int64_t folds = std::min(kDependentFolds, units), used = folds;  // A group's or a period's rows err together.
  if (units >= kManyGroups && grouped) {
    folds = folds_of(val_fraction / kDependentFolds);
  } else if (!grouped && !set.schema.has_history()) {
    const double share = std::min(std::max(val_fraction, kEnoughRows / rows), kMostRows / rows);
    folds = folds_of(std::min(share / 2, std::max(val_fraction / 2, kUsualFoldShare)));
    used = round_up<std::int64_t>(std::llround(share * static_cast<double>(folds)), 2);
    if (used > kMostNetworks) used = folds = std::min(kMostNetworks, units);
  }
  std::vector<Holdout> holdouts;
  for (int i = 0; i < std::min(std::max<std::int64_t>(used, 2), folds); ++i)
    holdouts.push_back({i, static_cast<int>(folds)});
  return holdouts;
}

Member member_for(const Candidate& candidate, const RowList& rows, std::uint64_t seed, Purpose purpose) {
  Member member = {.settings = candidate.settings, .train_rows = rows, .architecture = candidate.architecture};
  member.settings.seed = seed;
  member.settings.epochs = std::max<std::int64_t>(1, static_cast<std::int64_t>(candidate.epochs));
  if (candidate.epochs < 1) {
    const std::int64_t count = std::min<std::int64_t>(
        std::ssize(*rows),
        std::max<std::int64_t>(kLeastRows, std::llround(candidate.epochs * static_cast<double>(rows->size()))));
    member.train_rows =
        purpose == Purpose::kPlanning ? make_row_list(std::vector<RowIndex>(count)) : sample_rows(rows, count, seed);
  }
  return member;
}

}  // namespace mlptrain
