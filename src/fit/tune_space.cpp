#include "fit/tune_space.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <numeric>

#include "core/random.hpp"
#include "data/split.hpp"

namespace mlptrain {
namespace {

constexpr double kWarmup = 0.05, kDefaultDropout = 0.05;
constexpr double kDefaultRate = 0.005, kLeastRate = 0.002, kMostRate = 0.025;
constexpr double kDefaultDecay = 0.1, kLeastDecay = 0.01, kMostDecay = 1;
constexpr std::array kDropouts = {0.0, 0.0, 0.0, 0.02, 0.05, 0.05, 0.1, 0.25};

// The default batch gives an epoch at least this many steps. Candidates also take half and twice that batch.
constexpr std::size_t kStepsPerEpoch = 32, kLeastBatch = 32, kMostBatch = 128;
constexpr std::int64_t kLeastRows = 256;  // Fewer rows cannot rank candidates.

enum Dimension { kRate, kDecay, kDropout, kShape, kBatch, kDimensions };

// Point `index` of a Halton sequence that the seed has shifted: any number of first points spreads evenly.
std::array<double, kDimensions> sample_point(int index, std::uint64_t seed) {
  constexpr std::array<int, kDimensions> kBases = {2, 3, 5, 7, 11};
  std::array<double, kDimensions> point{};
  for (int dimension = 0; dimension < kDimensions; ++dimension) {
    double value = std::ldexp(random_words(seed, RandomUse::kSampling, 1, 0, dimension).word[0], -32);
    double place = 1;
    for (int rest = index; rest > 0; rest /= kBases[dimension]) {
      place /= kBases[dimension];
      value += place * (rest % kBases[dimension]);
    }
    point[dimension] = value - std::floor(value);
  }
  return point;
}

// Evenly on a logarithmic scale, and to two digits, as a person would type it.
double between(double least, double most, double share) {
  return std::stod(fmt::format("{:.1e}", least * std::pow(most / least, share)));
}

template <class Items>
auto pick(const Items& items, double share) {
  return items[static_cast<std::size_t>(share * static_cast<double>(items.size()))];
}

}  // namespace

double row_work(const Shape& shape, std::int64_t batch_size) {
  constexpr double kPerUnit = 8, kPerRow = 500, kRowsPerUpdate = 10;
  const double units = std::accumulate(shape.hidden.begin(), shape.hidden.end(), shape.inputs);
  const auto parameters = static_cast<double>(shape.parameter_count());
  return parameters * (1 + kRowsPerUpdate / static_cast<double>(batch_size)) + kPerUnit * units + kPerRow;
}

std::vector<Hidden> default_shapes() {
  return {{96, 96, 96, 96}, {64, 64, 64}, {64, 64, 64, 64, 64}, {96, 96, 96}, {128, 128}};
}

std::vector<Candidate> make_candidates(int count, std::span<const Hidden> shapes, const TrainingSet& set,
                                       std::uint64_t seed) {
  const auto batch = static_cast<std::int64_t>(
      std::clamp(std::bit_floor(set.train->size() / kStepsPerEpoch), kLeastBatch, kMostBatch));
  // All start from the same seed, so that they differ by their settings and less by luck.
  const Hyperparameters usual = {.seed = seed,
                                 .batch_size = batch,
                                 .learning_rate = kDefaultRate,
                                 .dropout = kDefaultDropout,
                                 .weight_decay = kDefaultDecay,
                                 .schedule = Schedule::kCosine,
                                 .warmup = kWarmup};
  std::vector<Candidate> candidates;
  for (int number = 1; number <= count; ++number) {
    Candidate candidate = {number, shapes.front(), usual, 0};
    Hyperparameters& settings = candidate.settings;
    if (number == 2) settings.dropout = 0;  // On a table with little noise, any dropout costs accuracy.
    if (number > 2) {
      const auto point = sample_point(number, seed);
      candidate.hidden = pick(shapes, point[kShape]);
      settings.batch_size = pick(std::array{batch / 2, batch, 2 * batch}, point[kBatch]);
      settings.learning_rate = between(kLeastRate, kMostRate, point[kRate]);
      settings.weight_decay = between(kLeastDecay, kMostDecay, point[kDecay]);
      settings.dropout = pick(kDropouts, point[kDropout]);
    }
    candidate.row_work = row_work(network_shape(set, candidate.hidden), settings.batch_size);
    candidates.push_back(std::move(candidate));
  }
  return candidates;
}

Member member_for(const Candidate& candidate, const RowList& rows, double work, std::int64_t max_epochs) {
  const auto all = static_cast<double>(rows->size());
  const double epochs = std::min(work / candidate.row_work / all, static_cast<double>(max_epochs));
  Member member = {candidate.settings, rows};
  constexpr double kRounding = 1e-6;  // The work of N epochs must buy N.
  member.settings.epochs = std::max<std::int64_t>(1, static_cast<std::int64_t>(epochs + kRounding));
  if (epochs + kRounding < 1) {
    member.train_rows =
        sample_rows(rows, std::max<std::int64_t>(kLeastRows, std::llround(epochs * all)), member.settings.seed);
  }
  return member;
}

double work_of(const Candidate& candidate, const Member& member) {
  return candidate.row_work * static_cast<double>(member.settings.epochs) *
         static_cast<double>(member.train_rows->size());
}

}  // namespace mlptrain
