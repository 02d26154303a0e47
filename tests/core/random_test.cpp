// Stored checkpoints rely on these mappings. The known answers come from a separate implementation in Python.
#include "core/random.hpp"

#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/shape.hpp"

namespace mlptrain {
namespace {

using testing::ElementsAre;

std::vector<std::uint32_t> listed(const Permutation& permutation, std::uint32_t size) {
  std::vector<std::uint32_t> values(size);
  for (std::uint32_t i = 0; i < size; ++i) values[i] = permutation(i);
  return values;
}

TEST(Random, IsPhilox4x32WithTenRounds) {
  EXPECT_THAT(random_words(0, RandomUse::kDropout, 0, 0, 0).word,
              ElementsAre(0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8));
}

TEST(Random, DropoutKeepsItsKnownDraws) {
  constexpr std::uint64_t kSeed = 0x123456789abcdef0;
  constexpr std::int64_t kStep = (std::int64_t{1} << 32) + 7;
  const RandomWords draws = dropout_draws(kSeed, kStep, 1, 77, 3, 2);
  EXPECT_THAT(draws.word, ElementsAre(0xa50ccf9b, 0x589109ce, 0xb33acbe8, 0xdc2061ce));
  const std::uint32_t draw = draws.word[1] >> 16;  // Position 32 * 3 + 8 * 1 + 2 * 2 + 1.
  EXPECT_TRUE(dropout_keeps(kSeed, kStep, 1, 77, 109, draw));
  EXPECT_FALSE(dropout_keeps(kSeed, kStep, 1, 77, 109, draw + 1));
}

TEST(Random, PermutationsKeepTheirKnownOrders) {
  EXPECT_THAT(listed(Permutation(10, 5, RandomUse::kRowOrder, 3), 10), ElementsAre(9, 7, 2, 1, 4, 3, 6, 5, 8, 0));
  const Permutation largest(0x7fffffff, 5, RandomUse::kSplit, 0);
  EXPECT_THAT((std::vector{largest(0), largest(1), largest(0x7ffffffe)}),
              ElementsAre(260132224, 1027351370, 1201009592));
}

TEST(Random, InitialWeightsKeepTheirKnownValues) {
  const std::vector<float> weights = initial_weights({4, {2}, 1}, 7);
  ASSERT_EQ(weights.size(), 13);
  EXPECT_FLOAT_EQ(weights[0], -0.46513217024039477);
  EXPECT_FLOAT_EQ(weights[1], 0.24264801072422415);
  EXPECT_FLOAT_EQ(weights[12], 0.504367284928692);
}

TEST(Random, APermutationVisitsEveryRowOnce) {
  for (const std::uint32_t size : {1, 2, 3, 15, 16, 17, 255, 256, 257, 4001, 65537}) {
    std::vector<std::uint32_t> values = listed(Permutation(size, 1, RandomUse::kRowOrder, size), size);
    std::ranges::sort(values);
    EXPECT_EQ(values, [&] {
      std::vector<std::uint32_t> all(size);
      std::iota(all.begin(), all.end(), 0);
      return all;
    }()) << size;
  }
}

// Over many epochs, where two neighbours land must be uniform and independent: chi-square on a grid of 10 by 10.
TEST(Random, NeighboursAreScatteredIndependently) {
  constexpr int kEpochs = 20000;
  for (const std::uint32_t size : {1000, 40000, 10000000}) {
    std::vector<int> counts(100);
    for (int epoch = 0; epoch < kEpochs; ++epoch) {
      const Permutation order(size, 0, RandomUse::kRowOrder, epoch);
      ++counts[order(6) / (size / 10) * 10 + order(7) / (size / 10)];
    }
    double chi_square = 0;
    for (const int count : counts) chi_square += std::pow(count - kEpochs / 100.0, 2) / (kEpochs / 100.0);
    EXPECT_LT(chi_square, 160) << size;  // Exceeded by chance once in 10,000 times.
  }
}

}  // namespace
}  // namespace mlptrain
