// All random numbers are pure functions of a seed. So every engine draws the same ones, none is uploaded to the GPU,
// and a resumed run needs only its step number. Stored checkpoints rely on these functions, which must never change.
#pragma once

// Philox needs no SSE, and without this every file would spend half a second parsing all the x86 intrinsics.
#define R123_USE_SSE 0
#include <Random123/philox.h>

#include <cstdint>

#include "core/host_device.hpp"

namespace mlptrain {

// Each use of a seed gets its own stream of random numbers.
enum class RandomUse : std::uint32_t { kDropout = 0, kInitialWeights = 1, kRowOrder = 2, kSplit = 3, kSampling = 4 };

struct RandomWords {
  std::uint32_t word[4];
};

struct Philox {
  MLPTRAIN_HD RandomWords operator()(const RandomWords& counter, std::uint32_t key0, std::uint32_t key1) const {
    const auto& words = counter.word;
    const philox4x32_ctr_t bits = philox4x32_R(10, {{words[0], words[1], words[2], words[3]}}, {{key0, key1}});
    return {{bits.v[0], bits.v[1], bits.v[2], bits.v[3]}};
  }
};

// Philox4x32-10 with key `seed` and counter (index, use << 24 | lane, low and high half of time). lane < 2^24.
// A kernel may bring its own Generator, which must give the same words.
template <class Generator = Philox>
MLPTRAIN_HD RandomWords random_words(std::uint64_t seed, RandomUse use, std::uint64_t time, std::uint32_t lane,
                                     std::uint32_t index) {
  const RandomWords counter = {{index, static_cast<std::uint32_t>(use) << 24 | lane, static_cast<std::uint32_t>(time),
                                static_cast<std::uint32_t>(time >> 32)}};
  return Generator()(counter, static_cast<std::uint32_t>(seed), static_cast<std::uint32_t>(seed >> 32));
}

// Dropout is drawn for slabs of 32 consecutive positions in the batch.
inline constexpr int kSlabRows = 32;

// Eight 16-bit draws for one unit of hidden layer `layer` (from 0). The low (e = 0) and high (e = 1) halves of word j
// belong to position 32 slab + 8 j + 2 quarter + e: the rows that one lane of a tensor-core product holds. A CPU
// vectorises across units.
template <class Generator = Philox>
MLPTRAIN_HD RandomWords dropout_draws(std::uint64_t seed, std::int64_t step, int layer, int unit, std::uint32_t slab,
                                      int quarter) {
  return random_words<Generator>(seed, RandomUse::kDropout, step, layer << 16 | unit, 4 * slab + quarter);
}

// A unit is kept when its draw is at least `threshold`.
MLPTRAIN_HD bool draw_keeps(std::uint32_t word, int half, std::uint32_t threshold) {
  return (half == 0 ? word & 0xffffU : word >> 16) >= threshold;
}

// Makes the decision of dropout_draws and draw_keeps for a single position of the batch.
MLPTRAIN_HD bool dropout_keeps(std::uint64_t seed, std::int64_t step, int layer, int unit, std::uint32_t position,
                               std::uint32_t threshold) {
  const RandomWords draws = dropout_draws(seed, step, layer, unit, position / kSlabRows, position % 8 / 2);
  return draw_keeps(draws.word[position % kSlabRows / 8], position % 2, threshold);
}

// A keyed permutation of [0, size), evaluated one position at a time. It is a Feistel network over a nearly square grid
// that just covers the range; the few values that land outside are sent through again.
class Permutation {
 public:
  Permutation() = default;

  MLPTRAIN_HD Permutation(std::uint32_t size, std::uint64_t seed, RandomUse use, std::uint64_t time)
      : keys_(random_words(seed, use, time, 0, 0)), size_(size), column_bits_(2) {
    while (column_bits_ < 16 && (1U << 2 * column_bits_) < size) ++column_bits_;
    const std::uint32_t rows = ((size - 1) >> column_bits_) + 1;
    rows_ = rows < 3 ? 3 : rows;  // A grid of fewer rows would shuffle poorly.
  }

  MLPTRAIN_HD std::uint32_t operator()(std::uint32_t position) const {
    const std::uint32_t column_mask = (1U << column_bits_) - 1;
    do {
      std::uint32_t row = position >> column_bits_;
      std::uint32_t column = position & column_mask;
      for (const std::uint32_t key : keys_.word) {
        row += static_cast<std::uint32_t>(std::uint64_t{mix(column ^ key)} * rows_ >> 32);
        row -= row >= rows_ ? rows_ : 0;
        column = (column + (mix(~row + key) >> 16)) & column_mask;
      }
      position = row << column_bits_ | column;
    } while (position >= size_);
    return position;
  }

 private:
  // Only the high bits of the result are well mixed.
  MLPTRAIN_HD static std::uint32_t mix(std::uint32_t value) {
    value *= 0x9e3779b1U;
    return (value ^ value >> 15) * 0x85ebca6bU;
  }

  RandomWords keys_;
  std::uint32_t size_, column_bits_, rows_;
};

}  // namespace mlptrain
