// Compiled once for each SIMD level. Everything here is local to the file or inlined into it: the linker keeps one
// copy of a shared inline function, and might pick the copy with instructions that this processor lacks.
#include "engines/cpu/kernels.hpp"

#include <cstring>

#include "core/random.hpp"

#ifdef __x86_64__
#include <immintrin.h>
#endif

#define MLPTRAIN_UNROLL _Pragma("GCC unroll 16")

namespace mlptrain::cpu {
namespace {

constexpr int kLanes = MLPTRAIN_LANES;
constexpr int kPanelVectors = kPanel / kLanes;

using Floats [[gnu::vector_size(4 * kLanes)]] = float;
using Ints [[gnu::vector_size(4 * kLanes)]] = std::int32_t;
using Longs [[gnu::vector_size(4 * kLanes)]] = std::uint64_t;
using FourFloats [[gnu::vector_size(16)]] = float;

template <class Vector = Floats>
Vector load(const float* from) {
  Vector vector;
  std::memcpy(&vector, from, sizeof vector);
  return vector;
}

template <class Vector>
void store(float* to, Vector vector) {
  std::memcpy(to, &vector, sizeof vector);
}

// Returns the address of a row's vector number `vector`.
template <class T>
T* vector_at(const Panels<T>& matrix, int row, int vector) {
  return matrix.data + row * matrix.row_stride + vector / kPanelVectors * matrix.panel_stride +
         vector % kPanelVectors * kLanes;
}

// Returns the submatrix that starts at this row and panel.
template <class T>
Panels<T> corner(const Panels<T>& matrix, int row, int panel) {
  return {matrix.data + row * matrix.row_stride + panel * matrix.panel_stride, matrix.row_stride, matrix.panel_stride};
}

// 1 / (1 + e^-z), within 3e-7 of its value. e^-z = 2^n e^r, where |r| <= ln 2 / 2 suits a short series.
[[gnu::always_inline]] inline Floats sigmoid(Floats z) {
  constexpr float kLimit = 80, kLog2E = 1.44269504F, kLn2High = 0.693359375F, kLn2Low = -2.12194440e-4F;
  constexpr float kRounder = 0x1.8p23F;  // Adding it leaves a whole number in the lowest bits.
  const Floats x = z < -kLimit ? Floats{} + kLimit : z > kLimit ? Floats{} - kLimit : -z;
  const Floats shifted = x * kLog2E + kRounder, n = shifted - kRounder;
  const Floats r = x - n * kLn2High - n * kLn2Low;
  const Floats series = 1 + r * (1 + r * (0.5F + r * (1.F / 6 + r * (1.F / 24 + r * (1.F / 120 + r * (1.F / 720))))));
  using Bits [[gnu::vector_size(4 * kLanes)]] = std::uint32_t;
  return 1 / (1 + series * Floats((Bits(shifted) + 127) << 23));
}

void expand(const Ramps& ramps, float* values, std::ptrdiff_t row_stride, int rows) {
  // A run's last vector spills into the next run, which then overwrites it; the last run spills ramps of height 0.
  for (const Ramps::Run* run = ramps.run; run != ramps.run + ramps.runs; ++run) {
    for (int first = run->first; first < run->first + run->count; first += kLanes) {
      const Floats center = load(ramps.centers + first), slope = load(ramps.slopes + first);
      const Floats height = load(ramps.heights + first);
      for (float* row = values; row != values + rows * row_stride; row += row_stride) {
        const Floats line = (row[run->input] - center) * slope;
        store(row + ramps.inputs + first, line < -height ? -height : line > height ? height : line);
      }
    }
  }
}

// ---- Matrix products ----

enum class Finish { kAssign, kAccumulate, kForward, kBackward, kAddBias, kTimesSlopes };

// A block of c stays in registers: 24 of AVX-512's 32, 12 of AVX2's 16, and 8 of SSE's 16.
constexpr int kBlockRows = kLanes == 4 ? 2 : 6;
constexpr int kBlockPanels = kLanes == 16 ? 4 : 1;

template <Finish How, int Rows, int PanelCount>
[[gnu::always_inline]] inline void multiply_block(const Product& product, int row, int panel) {
  constexpr int kVectors = PanelCount * kPanelVectors;
  Floats sums[Rows][kVectors];
  MLPTRAIN_UNROLL for (int v = 0; v < kVectors; ++v) {
    constexpr bool kHasBias = How == Finish::kForward || How == Finish::kAddBias;
    const Floats start = kHasBias ? load(product.bias + panel * kPanel + v * kLanes) : Floats{};
    MLPTRAIN_UNROLL for (int r = 0; r < Rows; ++r) sums[r][v] = start;
  }

  const float* a = product.a.data + row * product.a.row_stride;
  Panels<const float> b = corner(product.b, 0, panel);
#pragma GCC unroll 2
  for (int left = product.depth; left > 0; --left, a += product.a.column_stride, b.data += b.row_stride) {
    Floats factors[kVectors];
    MLPTRAIN_UNROLL for (int v = 0; v < kVectors; ++v) factors[v] = load(vector_at(b, 0, v));
    MLPTRAIN_UNROLL for (int r = 0; r < Rows; ++r) {
      const float factor = a[r * product.a.row_stride];
      MLPTRAIN_UNROLL for (int v = 0; v < kVectors; ++v) sums[r][v] += factor * factors[v];
    }
  }

  const Panels<float> c = corner(product.c, row, panel);
  const float scale = product.scale;
  const std::ptrdiff_t to_slopes = How == Finish::kTimesSlopes ? product.slopes - product.c.data : 0;
  MLPTRAIN_UNROLL for (int r = 0; r < Rows; ++r) {
    MLPTRAIN_UNROLL for (int v = 0; v < kVectors; ++v) {
      float* to = vector_at(c, r, v);
      const Floats sum = sums[r][v];
      if constexpr (How == Finish::kAssign || How == Finish::kAddBias) store(to, sum);
      if constexpr (How == Finish::kTimesSlopes) store(to, sum * load(to + to_slopes));
      if constexpr (How == Finish::kAccumulate) store(to, load(to) + sum);
      if constexpr (How == Finish::kForward) store(to, (sum < 0 ? Floats{} : sum) * scale);
      if constexpr (How == Finish::kBackward) store(to, Floats(Ints(sum * scale) & (load(to) > 0)));
    }
  }
}

// These panels of b stay in the first-level cache while the rows of a pass by.
template <Finish How, int PanelCount>
[[gnu::noinline]] void multiply_columns(const Product& product, int panel) {
  int row = 0;
  // Eight rows go as four and four, since a block of two would leave the multipliers waiting.
  for (; product.rows - row >= kBlockRows && (kBlockRows != 6 || product.rows - row != 8); row += kBlockRows) {
    multiply_block<How, kBlockRows, PanelCount>(product, row, panel);
  }
  if constexpr (kBlockRows > 4) {
    for (; product.rows - row >= 4; row += 4) multiply_block<How, 4, PanelCount>(product, row, panel);
  }
  for (; row < product.rows; ++row) multiply_block<How, 1, PanelCount>(product, row, panel);
}

template <Finish How>
void multiply(const Product& product) {
  int panel = 0;
  if (product.rows == 1) {
    constexpr int kWide = 8 / kPanelVectors;  // Eight independent sums hide the latency of an addition.
    for (; panel + kWide <= product.panels; panel += kWide) multiply_block<How, 1, kWide>(product, 0, panel);
  }
  for (; panel + kBlockPanels <= product.panels; panel += kBlockPanels)
    multiply_columns<How, kBlockPanels>(product, panel);
  if constexpr (kBlockPanels > 2) {
    for (; panel + 2 <= product.panels; panel += 2) multiply_columns<How, 2>(product, panel);
    if (panel < product.panels) multiply_columns<How, 1>(product, panel);
  }
}

// SiLU is applied in a second pass, since a block of the product leaves no registers for sigmoid's series.
void forward_silu(const Product& product) {
  multiply<Finish::kAddBias>(product);
  const Panels<float> c = product.c, slopes = {product.slopes, c.row_stride, c.panel_stride};
  const float scale = product.scale;
  const int rows = product.rows, vectors = product.panels * kPanelVectors;
  for (int row = 0; row < rows; ++row) {
    for (int vector = 0; vector < vectors; ++vector) {
      const Floats z = load(vector_at(c, row, vector)), gate = sigmoid(z), scaled_gate = gate * scale;
      const Floats value = z * scaled_gate;
      store(vector_at(c, row, vector), value);
      store(vector_at(slopes, row, vector), scaled_gate + value * (1 - gate));
    }
  }
}

void dot(const DotProducts& job) {
  for (int output = 0; output < job.outputs; ++output) {
    for (int row = 0; row < job.rows; ++row) {
      Floats sums[kPanelVectors] = {};
      for (int panel = 0; panel < job.panels; ++panel) {
        const float* x = corner(job.x, row, panel).data;
        const float* w = corner(job.w, output, panel).data;
        MLPTRAIN_UNROLL for (int v = 0; v < kPanelVectors; ++v) sums[v] += load(x + v * kLanes) * load(w + v * kLanes);
      }
      FourFloats fours[4];
      std::memcpy(fours, sums, sizeof fours);
      const FourFloats sum = (fours[0] + fours[2]) + (fours[1] + fours[3]);
      job.y[row * job.y_stride + output] = (sum[0] + sum[2]) + (sum[1] + sum[3]) + job.bias[output];
    }
  }
}

// ---- Dropout: dropout_draws for kLanes units at once ----

// Multiplies the low half of each lane by `factor`, giving 64 bits. Compilers do not find the instruction unaided.
Longs widening_product(Longs value, std::uint32_t factor) {
  const Longs factors = Longs{} + factor;
#if defined(__AVX512F__) && MLPTRAIN_LANES == 16
  return Longs(_mm512_maskz_mul_epu32(0xff, __m512i(value), __m512i(factors)));
#elif defined(__AVX2__) && MLPTRAIN_LANES == 8
  return Longs(_mm256_mul_epu32(__m256i(value), __m256i(factors)));
#elif defined(__x86_64__) && MLPTRAIN_LANES == 4
  return Longs(_mm_mul_epu32(__m128i(value), __m128i(factors)));
#else
  return (value & 0xffffffffU) * factors;
#endif
}

constexpr int kPhiloxRounds = 10;

// Each word of Philox sits in the low half of a 64-bit lane; what collects in the high half is never used.
struct PhiloxWords {
  Longs word[4];
};

[[gnu::always_inline]] inline PhiloxWords philox_round(const PhiloxWords& x, const Longs (&key)[2]) {
  const Longs first = widening_product(x.word[0], PHILOX_M4x32_0);
  const Longs second = widening_product(x.word[2], PHILOX_M4x32_1);
  return {{(second >> 32) ^ (x.word[1] ^ key[0]), second, (first >> 32) ^ (x.word[3] ^ key[1]), first}};
}

void drop(const Dropout& job) {
  static_assert(static_cast<int>(RandomUse::kDropout) == 0 && kSlabRows == 32);
  Longs keys[kPhiloxRounds][2];
  for (std::uint32_t round = 0; round < kPhiloxRounds; ++round) {
    keys[round][0] = Longs{} + (job.seed + round * PHILOX_W32_0);
    keys[round][1] = Longs{} + ((job.seed >> 32) + round * PHILOX_W32_1);
  }
  Longs even_units{};
  for (int lane = 0; lane < kLanes / 2; ++lane) even_units[lane] = job.layer << 16 | 2 * lane;
  const Longs step = Longs{} + static_cast<std::uint64_t>(job.step);
  const Ints highest_dropped = Ints{} + (static_cast<std::int32_t>(job.threshold) - 1);
  const Panels<float> activations = job.activations;
  const std::ptrdiff_t to_slopes = job.slopes != nullptr ? job.slopes - activations.data : 0;
  const int vectors = job.panels * kPanelVectors;

  for (int quarter = 0; quarter < 4 * job.slabs; ++quarter) {
    const Longs index = Longs{} + static_cast<std::uint64_t>(4 * job.first_slab + quarter);
    const Panels<float> rows = corner(activations, quarter / 4 * kSlabRows + quarter % 4 * 2, 0);
    for (int vector = 0; vector < vectors; ++vector) {
      const Longs units = even_units + static_cast<std::uint64_t>(vector * kLanes);
      PhiloxWords even = {{index, units, step, step >> 32}};
      PhiloxWords odd = {{index, units + 1, step, step >> 32}};
      MLPTRAIN_UNROLL for (const auto& key : keys) {
        even = philox_round(even, key);
        odd = philox_round(odd, key);
      }
      MLPTRAIN_UNROLL for (int j = 0; j < 4; ++j) {
        const Longs words = (even.word[j] & 0xffffffffU) | odd.word[j] << 32;
        MLPTRAIN_UNROLL for (int half = 0; half < 2; ++half) {
          const Ints draws = Ints(words >> 16 * half) & 0xffff;
          float* values = vector_at(rows, 8 * j + half, vector);
          store(values, Ints(load(values)) & (draws > highest_dropped));
          if (to_slopes != 0) store(values + to_slopes, Ints(load(values + to_slopes)) & (draws > highest_dropped));
        }
      }
    }
  }
}

// ---- The update ----

template <int Parts>
void add_some_parts(float* total, const float* part, std::ptrdiff_t part_stride, int count) {
  for (int i = 0; i < count; i += kLanes) {
    Floats sum = load(total + i);
    MLPTRAIN_UNROLL for (int p = 0; p < Parts; ++p) sum += load(part + p * part_stride + i);
    store(total + i, sum);
  }
}

// Other cores wrote the parts, so reading them is slow; reading several at once overlaps the waits.
void add_parts(float* first_part, std::ptrdiff_t part_stride, int parts, int count) {
  int part = 1;
  for (; part + 8 <= parts; part += 8)
    add_some_parts<8>(first_part, first_part + part * part_stride, part_stride, count);
  for (; part + 3 <= parts; part += 3)
    add_some_parts<3>(first_part, first_part + part * part_stride, part_stride, count);
  for (; part < parts; ++part) add_some_parts<1>(first_part, first_part + part * part_stride, part_stride, count);
}

[[gnu::flatten]] void adam(const AdamStep& step, const float* __restrict gradient, float* __restrict weights,
                           float* __restrict first, float* __restrict second, int count) {
  const AdamStep constants = step;
  for (int i = 0; i < count / kPanel * kPanel; ++i)
    adam_update(constants, gradient[i], weights[i], first[i], second[i]);
}

void transpose(const float* from, float* to, std::ptrdiff_t to_stride, int blocks) {
  for (int block = 0; block < blocks; ++block, from += kPanel * kPanel, to += to_stride) {
    for (int column = 0; column < kPanel; column += 4) {
      MLPTRAIN_UNROLL for (int row = 0; row < kPanel; row += 4) {
        FourFloats x[4];
        MLPTRAIN_UNROLL for (int i = 0; i < 4; ++i) x[i] = load<FourFloats>(from + (row + i) * kPanel + column);
        MLPTRAIN_UNROLL for (int pass = 0; pass < 2; ++pass) {  // Interleaving twice transposes.
          const FourFloats y[4] = {x[0], x[1], x[2], x[3]};
          MLPTRAIN_UNROLL for (int i = 0; i < 2; ++i) {
            x[2 * i] = FourFloats{y[i][0], y[i + 2][0], y[i][1], y[i + 2][1]};
            x[2 * i + 1] = FourFloats{y[i][2], y[i + 2][2], y[i][3], y[i + 2][3]};
          }
        }
        MLPTRAIN_UNROLL for (int i = 0; i < 4; ++i) store(to + (column + i) * kPanel + row, x[i]);
      }
    }
  }
}

constexpr Kernels kKernels = {.name = MLPTRAIN_SIMD_NAME,
                              .assign = multiply<Finish::kAssign>,
                              .accumulate = multiply<Finish::kAccumulate>,
                              .forward = multiply<Finish::kForward>,
                              .backward = multiply<Finish::kBackward>,
                              .forward_silu = forward_silu,
                              .backward_silu = multiply<Finish::kTimesSlopes>,
                              .expand = expand,
                              .dot = dot,
                              .drop = drop,
                              .add_parts = add_parts,
                              .adam = adam,
                              .transpose = transpose};

}  // namespace

const Kernels& MLPTRAIN_KERNELS() { return kKernels; }

}  // namespace mlptrain::cpu
