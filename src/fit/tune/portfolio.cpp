#include "fit/tune/portfolio.hpp"

#include <fmt/core.h>

#include <array>
#include <bit>
#include <cmath>
#include <numeric>

#include "core/setting.hpp"
#include "fit/ridge.hpp"
#include "mlptrain/error.hpp"
#include "split/split.hpp"

namespace mlptrain {
namespace {

constexpr Activation kRelu = Activation::kRelu, kSilu = Activation::kSilu;
constexpr Preparation kPlain = {}, kRanked = {.rank = true}, kWhitened = {.whiten = true}, kPaired = {.pairs = true},
                      kRankedWhitened = {.rank = true, .whiten = true}, kRankedPaired = {.rank = true, .pairs = true};

constexpr std::array<Recipe, 17> kPortfolio = {{{3, 64, kRelu, 48, kPlain, 0.006, 0.01, 0.1},
                                                {5, 64, kRelu, 0, kPlain, 0.006, 0.01, 0.1},
                                                {3, 96, kSilu, 16, kPaired, 0.012, 0.25, 0.1},
                                                {3, 128, kSilu, 8, kPlain, 0.008, 0, 0.03},
                                                {4, 64, kSilu, 48, kRankedPaired, 0.012, 0.1, 0.1},
                                                {4, 96, kRelu, 0, kRanked, 0.005, 0.05, 0.1},
                                                {3, 64, kRelu, 32, kPaired, 0.006, 0.01, 0.1},
                                                {3, 128, kSilu, 32, kPlain, 0.008, 0.08, 0.1},
                                                {3, 96, kSilu, 16, kWhitened, 0.012, 0.25, 0.1},
                                                {4, 96, kSilu, 0, kRanked, 0.012, 0.1, 0.1},
                                                {4, 64, kSilu, 0, kPaired, 0.008, 0, 0.1},
                                                {3, 64, kRelu, 16, kPlain, 0.008, 0.02, 0.1},
                                                {3, 64, kSilu, 32, kRankedWhitened, 0.012, 0.05, 0.5},
                                                {4, 64, kSilu, 0, kWhitened, 0.008, 0, 0.1},
                                                {4, 64, kSilu, 128, kPlain, 0.012, 0.15, 0.05},
                                                {3, 128, kRelu, 0, kPlain, 0.008, 0.1, 0.3},
                                                {3, 128, kRelu, 32, kPlain, 0.008, 0, 0.1}}};

// Many a plant needs no more than the first. The others are tried with a linear path, and the smooth one comes first.
constexpr Recipe kSmall = {3, 12, kSilu, 0, kPlain, 0.012, 0, 0.003};
constexpr std::array<Recipe, 3> kWithLinear = {{{3, 96, kSilu, 0, kPlain, 0.006, 0, 0.1, Linear::kBeside},
                                                {3, 64, kRelu, 16, kPlain, 0.008, 0.1, 0.3, Linear::kBeside},
                                                {5, 64, kRelu, 0, kPlain, 0.006, 0.01, 0.1, Linear::kBeside}}};

constexpr int kMostRamps = 800, kLeastBins = 3;                                  // Wide tables get fewer bins, or none.
constexpr std::size_t kStepsPerEpoch = 32, kLeastBatch = 32, kUsualBatch = 128;  // Small tables get smaller batches.
constexpr int kWidthForDoubleBatch = 128;

constexpr int kRefittedNetworks = 8;
constexpr std::int64_t kWeightsOfAUsefulMember = 12'000;
constexpr int kLeastLayers = 3, kLeastUsefulWidth = 4, kWidthForDropout = 48;

int numeric_inputs(const Schema& schema) {
  std::size_t count = schema.inputs();
  for (const Column& column : schema.features) count -= column.scaling.size() - (column.kind == ColumnKind::kNumber);
  return static_cast<int>(count);
}

// The constants of ramps, ranks and components take room too.
std::int64_t stored_numbers(const Shape& shape) {
  return static_cast<std::int64_t>(shape.parameter_count() + shape.ramps.size() * sizeof(Ramp) / sizeof(float) +
                                   (shape.input_map ? shape.input_map->stored_numbers() : 0));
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
std::vector<Recipe> recipes_for(const TrainingSet& set, const TuneSpec& spec) {
  std::vector<Recipe> all(kPortfolio.begin(), kPortfolio.end());
  // Fed back, the kinks of ReLU and bins build up from row to row.
  if (set.schema.has_feedback())
    std::ranges::stable_partition(all, [](const Recipe& each) { return each.activation == kSilu && each.bins == 0; });
  const bool is_log = set.schema.has_history() || set.split.kind == SplitKind::kTail;
  if (is_log && spec.hidden.empty()) all.insert(all.begin() + (set.schema.has_feedback() ? 0 : 2), kSmall);
  if (!tries_linear(set, spec)) return all;
  if (set.schema.has_measured_inputs() || is_short_log(set)) {
    for (std::ptrdiff_t i = 0; i < std::ssize(kWithLinear); ++i) all.insert(all.begin() + 2 * i, kWithLinear[i]);
  } else {
    all.insert(all.begin() + (is_log ? 2 : kLeadingRecipes - 1), kWithLinear[is_log ? 0 : 1]);
  }
  return all;
}

// Each preparation takes a copy of the data, and components need a matrix that grows with the square of the inputs.
Preparation affordable(Preparation wanted, const TrainingSet& set, const TuneSpec& spec) {
  constexpr double kMostValues = 25e6, kMostProducts = 1e9, kMostWhitened = 256;
  const double numeric = numeric_inputs(set.schema), rows = static_cast<double>(set.data.rows);
  if (numeric == 0 || rows * set.data.inputs > kMostValues || set.data.inputs > kMaxInputs / 2) return {};
  // Ranks are nearly flat beyond the training range, which a short log soon leaves.
  wanted.rank &= !is_short_log(set) && !spec.max_weights;
  // Running free starts cold, far from the subspace that the true past lies in, and components magnify that.
  const bool allows_components = !set.schema.has_feedback() && numeric > 1 && numeric <= kMostWhitened &&
                                 rows * numeric * numeric <= kMostProducts &&
                                 4 * numeric * numeric <= static_cast<double>(weights_each(set, spec));
  wanted.whiten &= allows_components;
  wanted.pairs &= allows_components;
  return wanted;
}

}  // namespace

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
  if (!device.set().schema.quantiles.empty()) {  // Its network must learn those.
    constexpr double kRowsSeen = 100'000;
    candidate = {{{8}}, recipe_settings(kUsualBatch, 0.02, 0, 0)};
    candidate.epochs = std::min<double>(kRowsSeen / static_cast<double>(device.set().train->size()), spec.max_epochs);
  }
  const Shape shape = device.shape(candidate.architecture);
  if (stored_numbers(with_linear_units(shape)) > weights_each(device.set(), spec)) return std::nullopt;
  candidate.row_work = row_work(shape, candidate.settings.batch_size);
  candidate.linear = Linear::kAlone;
  return candidate;
}

std::optional<Candidate> adapt_recipe(const Recipe& recipe, TrainingDevice& device, const TuneSpec& spec) {
  constexpr int kMostTargetsWithBounds = 2;  // With more, the outputs would be too many for the fused engine.
  const TrainingSet& set = device.set();
  const std::size_t batch = std::clamp(std::bit_floor(set.train->size() / kStepsPerEpoch), kLeastBatch, kUsualBatch) *
                            (recipe.width < kWidthForDoubleBatch ? 1 : 2);
  // The linear path takes a copy of the data for each fold, and would take those again for each preparation.
  const Preparation preparation =
      recipe.linear == Linear::kNone && spec.ensemble != 1 ? affordable(recipe.preparation, set, spec) : kPlain;
  const int components = device.shape({.hidden = {1}, .preparation = preparation}).inputs - set.data.inputs;
  const int binned_inputs = std::max(1, numeric_inputs(set.schema) + components);
  const int most_bins = is_short_log(set) ? 0 : kMostRamps / binned_inputs;
  Candidate candidate = {
      {spec.hidden.empty() ? Hidden(recipe.layers, recipe.width) : spec.hidden, recipe.activation,
       most_bins < kLeastBins ? 0 : std::min(recipe.bins, most_bins), preparation,
       set.schema.quantiles.empty() && set.data.outputs <= kMostTargetsWithBounds && !spec.max_weights},
      recipe_settings(static_cast<std::int64_t>(batch), recipe.learning_rate, recipe.dropout, recipe.weight_decay)};
  candidate.linear = recipe.linear;
  if (spec.ensemble == 1) candidate.architecture = {candidate.architecture.hidden};  // A .pt file holds no more.
  if (!shrink(candidate, device, spec)) return std::nullopt;
  const int bins = device.bins_that_fit(candidate.architecture);
  candidate.architecture.bins = bins < kLeastBins ? 0 : bins;
  candidate.row_work = row_work(device.shape(candidate.architecture), candidate.settings.batch_size);
  return candidate;
}

std::vector<Candidate> portfolio(TrainingDevice& device, const TuneSpec& spec) {
  const TrainingSet& set = device.set();
  std::vector<Candidate> candidates;
  for (const Recipe& recipe : recipes_for(set, spec)) {
    std::optional<Candidate> candidate = adapt_recipe(recipe, device, spec);
    // Recipes that differ only in their inputs are the same where neither can have those.
    const auto is_same = [&](const Candidate& other) {
      return other.architecture == candidate->architecture && other.linear == candidate->linear &&
             other.settings.dropout == candidate->settings.dropout &&
             other.settings.learning_rate == candidate->settings.learning_rate;
    };
    if (!candidate || std::ranges::any_of(candidates, is_same)) continue;
    candidate->family = candidate->number = static_cast<int>(candidates.size()) + 1;
    candidates.push_back(std::move(*candidate));
  }
  if (!candidates.empty()) return candidates;
  const Shape least = {set.data.inputs, spec.hidden.empty() ? Hidden(kLeastLayers, 1) : spec.hidden, set.data.outputs};
  throw InputError(fmt::format("{} is too few: the smallest model, of {}, has {}",
                               setting("max_weights", std::to_string(*spec.max_weights)), least.describe(),
                               stored_numbers(least) * refitted_networks(set, spec)));
}

}  // namespace mlptrain
