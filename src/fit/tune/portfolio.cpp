#include "fit/tune/portfolio.hpp"

#include <fmt/core.h>

#include <array>
#include <bit>
#include <cmath>
#include <numeric>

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
};

constexpr std::array<PortfolioEntry, 8> kPortfolio = {{{3, 64, Activation::kRelu, 48, 128, 0.006, 0.01, 0.1},
                                                       {5, 64, Activation::kRelu, 0, 128, 0.006, 0.01, 0.1},
                                                       {3, 128, Activation::kSilu, 8, 256, 0.008, 0, 0.03},
                                                       {3, 64, Activation::kRelu, 16, 128, 0.008, 0.02, 0.1},
                                                       {3, 128, Activation::kSilu, 32, 256, 0.008, 0.05, 0.1},
                                                       {3, 96, Activation::kSilu, 0, 128, 0.006, 0, 0.1},
                                                       {3, 128, Activation::kRelu, 32, 256, 0.008, 0, 0.1},
                                                       {3, 128, Activation::kRelu, 0, 256, 0.008, 0.1, 0.3}}};

// These recipes come again with a linear path. The first is the smooth one.
constexpr std::array<std::size_t, 3> kLinearTwins = {5, 3, 1};

constexpr int kMostRamps = 640, kLeastBins = 3;                                  // Wide tables get fewer bins, or none.
constexpr std::size_t kStepsPerEpoch = 32, kLeastBatch = 32, kUsualBatch = 128;  // Small tables get smaller batches.

constexpr int kRefittedNetworks = 8;
constexpr std::int64_t kWeightsOfAUsefulMember = 12'000;
constexpr int kLeastLayers = 3, kLeastUsefulWidth = 4, kWidthForDropout = 48;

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
  return spec.max_weights ? *spec.max_weights / refitted_networks(set, spec) : INT64_MAX;
}

// Narrows the layers until the network fits, unless the user chose them. Returns whether it fits.
bool shrink(Candidate& candidate, TrainingDevice& device, const TuneSpec& spec) {
  const std::int64_t most = weights_each(device.set(), spec);
  Architecture& architecture = candidate.architecture;
  const auto fits = [&] {
    const Shape shape = device.shape(architecture);
    return stored_numbers(candidate.linear == Linear::kNone ? shape : with_linear_units(shape)) <= most;
  };
  if (fits() || !spec.hidden.empty()) return fits();
  const auto affordable = static_cast<int>(std::sqrt(most) / std::max(1, numeric_inputs(device.set().schema)));
  architecture.bins = affordable < kLeastBins ? 0 : std::min(architecture.bins, affordable);
  for (int width = architecture.hidden.front(); width > 0 && !fits(); --width)
    std::ranges::fill(architecture.hidden, width);
  if (architecture.hidden.front() < kWidthForDropout) {  // A narrow network cannot overfit, and needs large steps.
    candidate.settings.dropout = 0;
    candidate.settings.weight_decay /= 10;
    candidate.settings.learning_rate *= 2;
  }
  return fits();
}

// The other costs of a step are converted to multiply-adds.
double row_work(const Shape& shape, std::int64_t batch_size) {
  constexpr double kPerRow = 500, kRowsPerUpdate = 16;
  const double per_unit = shape.activation == Activation::kSilu ? 16 : 8;
  const double units = std::accumulate(shape.hidden.begin(), shape.hidden.end(), shape.inputs);
  const auto parameters = static_cast<double>(shape.parameter_count());
  return parameters * (1 + kRowsPerUpdate / static_cast<double>(batch_size)) + per_unit * units + kPerRow;
}

// A short first round tries only the first recipes, so those that are most likely to win lead.
std::vector<std::pair<PortfolioEntry, Linear>> recipes_for(const TrainingSet& set, const TuneSpec& spec) {
  std::vector<std::pair<PortfolioEntry, Linear>> all(kPortfolio.size());
  std::ranges::transform(kPortfolio, all.begin(),
                         [](const PortfolioEntry& entry) { return std::pair(entry, Linear::kNone); });
  // Fed back, the kinks of ReLU and bins build up from row to row.
  const auto smooth = all.begin() + kLinearTwins.front();
  if (set.schema.has_feedback()) std::rotate(all.begin(), smooth, smooth + 1);
  if (!tries_linear(set, spec)) return all;
  const bool leads = set.schema.has_measured_inputs() || is_short_log(set);
  for (std::size_t i = 0; i < (leads ? kLinearTwins.size() : 1); ++i) {
    const auto place = leads                      ? all.begin() + static_cast<std::ptrdiff_t>(2 * i)
                       : set.schema.has_history() ? all.begin() + 2
                                                  : all.end();
    all.emplace(place, kPortfolio[kLinearTwins[i]], Linear::kBeside);
  }
  return all;
}

}  // namespace

bool is_short_log(const TrainingSet& set) {
  constexpr std::size_t kFewRows = 5000;
  return set.schema.has_history() && set.keys.groups.empty() && set.train->size() < kFewRows;
}

std::int64_t Candidate::epoch_rows(std::int64_t rows) const {
  constexpr std::int64_t kLeastRows = 256;
  return std::min(rows, std::max<std::int64_t>(kLeastRows, std::llround(epochs * static_cast<double>(rows))));
}

Member Candidate::member(const RowList& rows, std::uint64_t seed) const {
  Member result = {.settings = settings,
                   .train_rows = sample_rows(rows, epoch_rows(std::ssize(*rows)), seed),
                   .architecture = architecture};
  result.linear = linear;
  result.linear_rows = rows;
  result.settings.seed = seed;
  result.settings.epochs = whole_epochs();
  return result;
}

Hyperparameters recipe_settings(std::int64_t batch_size, double learning_rate, double dropout, double weight_decay) {
  constexpr double kWarmup = 0.05;
  return {.batch_size = batch_size,
          .learning_rate = learning_rate,
          .dropout = dropout,
          .weight_decay = weight_decay,
          .schedule = Schedule::kCosine,
          .warmup = kWarmup};
}

int refitted_networks(const TrainingSet& set, const TuneSpec& spec) {
  if (spec.ensemble) return *spec.ensemble;
  if (spec.max_weights)
    return std::clamp<std::int64_t>(*spec.max_weights / kWeightsOfAUsefulMember, 1, kRefittedNetworks);
  // Every candidate has left out the latest rows, which matter most.
  return set.split.kind == SplitKind::kTail && set.val->empty() ? kRefittedNetworks : 0;
}

bool has_room_for(int inputs, const TrainingSet& set, const TuneSpec& spec) {
  const Shape shape = {inputs, spec.hidden.empty() ? Hidden(kLeastLayers, kLeastUsefulWidth) : spec.hidden,
                       set.data.outputs};
  return stored_numbers(shape) <= weights_each(set, spec);
}

bool tries_linear(const TrainingSet& set, const TuneSpec& spec) {
  constexpr int kMostInputs = 512, kMostTargets = 16;
  constexpr std::size_t kMostValues = 50'000'000;  // Each fold takes a copy of the inputs.
  const bool is_narrow = spec.hidden.empty() || std::ranges::max(spec.hidden) + 2 * kMostTargets <= kMaxHiddenWidth;
  return spec.ensemble != 1 && is_narrow && set.data.inputs <= kMostInputs && set.data.outputs <= kMostTargets &&
         set.data.x.size() <= kMostValues;
}

std::optional<Candidate> ridge_alone(TrainingDevice& device, const TuneSpec& spec) {
  constexpr std::int64_t kLargeBatch = 4096;
  if (!tries_linear(device.set(), spec) || !spec.hidden.empty()) return std::nullopt;
  Candidate candidate = {{{1}}, recipe_settings(kLargeBatch, 1e-3, 0, 0)};
  const Shape shape = device.shape(candidate.architecture);
  if (stored_numbers(with_linear_units(shape)) > weights_each(device.set(), spec)) return std::nullopt;
  candidate.row_work = row_work(shape, kLargeBatch);
  candidate.linear = Linear::kAlone;
  return candidate;
}

std::vector<Candidate> portfolio(TrainingDevice& device, const TuneSpec& spec) {
  const TrainingSet& set = device.set();
  const std::size_t usual_batch =
      std::clamp(std::bit_floor(set.train->size() / kStepsPerEpoch), kLeastBatch, kUsualBatch);
  const int most_bins = is_short_log(set) ? 0 : kMostRamps / std::max(1, numeric_inputs(set.schema));
  std::vector<Candidate> candidates;
  for (const auto& [entry, linear] : recipes_for(set, spec)) {
    Candidate candidate = {{spec.hidden.empty() ? Hidden(entry.layers, entry.width) : spec.hidden, entry.activation,
                            most_bins < kLeastBins ? 0 : std::min(entry.bins, most_bins)},
                           recipe_settings(entry.batch_size * usual_batch / kUsualBatch, entry.learning_rate,
                                           entry.dropout, entry.weight_decay)};
    candidate.linear = linear;
    if (spec.ensemble == 1)
      candidate.architecture = {candidate.architecture.hidden};  // A .pt file holds plain ReLU layers.
    if (!shrink(candidate, device, spec)) continue;
    const int bins = device.bins_that_fit(candidate.architecture);
    candidate.architecture.bins = bins < kLeastBins ? 0 : bins;
    candidate.row_work = row_work(device.shape(candidate.architecture), candidate.settings.batch_size);
    candidate.number = static_cast<int>(candidates.size()) + 1;
    candidates.push_back(std::move(candidate));
  }
  if (!candidates.empty()) return candidates;
  const Shape least = {set.data.inputs, spec.hidden.empty() ? Hidden(kLeastLayers, 1) : spec.hidden, set.data.outputs};
  throw InputError(fmt::format("{} is too few: the smallest model, of {}, has {}",
                               setting("max_weights", std::to_string(*spec.max_weights)), least.describe(),
                               stored_numbers(least) * refitted_networks(set, spec)));
}

}  // namespace mlptrain
