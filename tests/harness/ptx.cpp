// The instructions of ptx.cuh, with the register layouts of the PTX manual.
#include "ptx.cuh"

#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>
#include <cstring>
#include <random>
#include <vector>

namespace mlptrain::ptx {
namespace {

// To nearest, ties to even.
std::uint32_t to_fp16(float value) {
  const std::uint32_t sign = std::signbit(value) ? 0x8000 : 0;
  if (!(std::abs(value) < 65520)) return sign | (std::isnan(value) ? 0x7fff : 0x7c00);
  const int exponent = std::max(static_cast<int>(std::bit_cast<std::uint32_t>(value) >> 23 & 0xff) - 127, -14);
  const float inverse_step = std::bit_cast<float>((127 + 10 - exponent) << 23);
  return sign | (((exponent + 14) << 10) + std::lrint(std::abs(value) * inverse_step));
}

std::uint32_t to_bf16(float value) {
  const auto bits = std::bit_cast<std::uint32_t>(value);
  return std::isnan(value) ? 0x7fff : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

const std::vector<float> kFromFp16 = [] {
  std::vector<float> table(1 << 16);
  for (int bits = 0; bits < 1 << 15; ++bits) {
    const int exponent = bits >> 10;
    const int mantissa = bits & 1023;
    const double finite = std::ldexp(mantissa + (exponent > 0 ? 1024 : 0), std::max(exponent, 1) - 25);
    table[bits] = exponent < 31 ? static_cast<float>(finite) : mantissa == 0 ? INFINITY : NAN;
    table[bits + (1 << 15)] = -table[bits];
  }
  return table;
}();

struct MatrixLoad {
  const void* row;
  bool transposed;
  std::array<std::uint32_t, 4> out = {};

  static void run(MatrixLoad* const* lanes) {
    std::uint16_t rows[32][8];
    for (int lane = 0; lane < 32; ++lane) std::memcpy(rows[lane], lanes[lane]->row, sizeof rows[lane]);
    for (int lane = 0; lane < 32; ++lane) {
      for (int matrix = 0; matrix < 4; ++matrix) {
        const auto at = [&](int r, int c) -> std::uint32_t {
          return lanes[0]->transposed ? rows[8 * matrix + c][r] : rows[8 * matrix + r][c];
        };
        lanes[lane]->out[matrix] = at(lane / 4, lane % 4 * 2) | at(lane / 4, lane % 4 * 2 + 1) << 16;
      }
    }
  }
};

struct MatrixStore {
  void* row;
  std::array<std::uint32_t, 4> in;

  static void run(MatrixStore* const* lanes) {
    for (int row = 0; row < 32; ++row) {
      std::uint32_t pairs[4];
      for (int t = 0; t < 4; ++t) pairs[t] = lanes[row % 8 * 4 + t]->in[row / 8];
      std::memcpy(lanes[row]->row, pairs, sizeof pairs);
    }
  }
};

using Left = float[16][16];
using Right = float[16][8];

// From the lanes' registers. Lane is Product or GroupProduct.
template <class Lane>
void gather(Lane* const* lanes, Left& a) {
  for (int lane = 0; lane < 32; ++lane) {
    for (int i = 0; i < 8; ++i) {
      a[lane / 4 + i / 2 % 2 * 8][lane % 4 * 2 + i % 2 + i / 4 * 8] = unpack_fp16(lanes[lane]->a[i / 2], i % 2);
    }
  }
}

// Adds a b to the lanes' four sums from `first` on.
template <class Lane>
void add_product(Lane* const* lanes, int first, const Left& a, const Right& b) {
  const float factor = harness::machine.cards[harness::machine.current_card].product_factor;
  for (int row = 0; row < 16; ++row) {
    float sums[8] = {};
    for (int k = 0; k < 16; ++k) {
      for (int column = 0; column < 8; ++column) sums[column] += a[row][k] * b[k][column];
    }
    for (int column = 0; column < 8; ++column) {
      lanes[row % 8 * 4 + column / 2]->c[first + row / 8 * 2 + column % 2] += factor * sums[column];
    }
  }
}

struct Product {
  float* c;
  std::array<std::uint32_t, 4> a;
  std::array<std::uint32_t, 2> b;

  static void run(Product* const* lanes) {
    Left a;
    Right b;
    gather(lanes, a);
    for (int lane = 0; lane < 32; ++lane) {
      for (int i = 0; i < 4; ++i)
        b[lane % 4 * 2 + i % 2 + i / 2 * 8][lane / 4] = unpack_fp16(lanes[lane]->b[i / 2], i % 2);
    }
    add_product(lanes, 0, a, b);
  }
};

// Calls take(mn, k, value) for 8 by 16 values of a wgmma operand, from block `mn_block` along M or N.
template <class Take>
void read_operand(const SharedOperand& operand, int mn_block, Take take) {
  const auto field = [&](int bit) { return (operand.descriptor >> bit & 0x3fff) << 4; };
  for (int k_block = 0; k_block < 2; ++k_block) {
    std::uint16_t block[8][8];
    const std::size_t offset = field(0) + k_block * field(16) + mn_block * field(32);
    std::memcpy(block, static_cast<const char*>(dynamic_shared()) + offset, sizeof block);
    for (int mn = 0; mn < 8; ++mn) {
      for (int k = 0; k < 8; ++k)
        take(mn, 8 * k_block + k, kFromFp16[operand.transposed ? block[k][mn] : block[mn][k]]);
    }
  }
}

// One warp's quarter of a wgmma. It is done at once; the simulator checks the waits and fences.
struct GroupProduct {
  float* c;
  int columns;
  std::array<std::uint32_t, 4> a;
  std::optional<SharedOperand> shared_a;
  SharedOperand b;
  int warp_in_group = static_cast<int>(threadIdx.x / 32 % 4);

  static void run(GroupProduct* const* lanes) {
    const GroupProduct& product = *lanes[0];
    Left a;
    gather(lanes, a);
    for (int half = 0; product.shared_a && half < 2; ++half) {
      read_operand(*product.shared_a, 2 * product.warp_in_group + half,
                   [&](int m, int k, float value) { a[8 * half + m][k] = value; });
    }
    for (int n_block = 0; n_block < product.columns / 8; ++n_block) {
      Right b;
      read_operand(product.b, n_block, [&](int n, int k, float value) { b[k][n] = value; });
      add_product(lanes, 4 * n_block, a, b);
    }
  }
};

std::array<std::uint32_t, 4> words_of(const uint4& v) { return {v.x, v.y, v.z, v.w}; }

}  // namespace

std::uint64_t nanoseconds() {
  return std::chrono::steady_clock::now().time_since_epoch() / std::chrono::nanoseconds(1);
}

std::uint32_t pack_fp16(float low, float high) { return to_fp16(low) | to_fp16(high) << 16; }
std::uint32_t pack_bf16(float low, float high) { return to_bf16(low) | to_bf16(high) << 16; }

float unpack_fp16(std::uint32_t pair, int half) { return kFromFp16[pair >> 16 * half & 0xffff]; }

std::uint32_t pack_fp16_relu(float low, float high) { return pack_fp16(low <= 0 ? 0 : low, high <= 0 ? 0 : high); }

std::uint32_t positive_mask(std::uint32_t pair) {
  return (unpack_fp16(pair, 0) > 0 ? 0xffffU : 0) | (unpack_fp16(pair, 1) > 0 ? 0xffff0000U : 0);
}

std::uint32_t permute_bytes(std::uint32_t low, std::uint32_t high, std::uint32_t selector) {
  std::uint32_t result = 0;
  for (int i = 0; i < 4; ++i, selector >>= 4) {
    const std::uint32_t byte = (std::uint64_t{high} << 32 | low) >> 8 * (selector & 7) & 0xff;
    result |= ((selector & 8) == 0 ? byte : byte >= 0x80 ? 0xff : 0) << 8 * i;
  }
  return result;
}

// Others get their turn before some loads, so that a reader sees a mixture of fresh and stale packets.
void sometimes_let_others_run() {
  static std::minstd_rand dice(1);  // NOLINT(bugprone-random-generator-seed): a failure must repeat.
  if (dice() % 4 == 0) harness::let_others_run();
}

uint4 load_matrices(const void* row, bool transposed) {
  MatrixLoad lane{row, transposed};
  harness::warp_operation(lane);
  return {lane.out[0], lane.out[1], lane.out[2], lane.out[3]};
}

void store_matrices(void* row, const uint4& v) {
  MatrixStore lane{row, words_of(v)};
  harness::warp_operation(lane);
}

void mma(float* c, const uint4& a, std::uint32_t b0, std::uint32_t b1) {
  Product lane{c, words_of(a), {b0, b1}};
  harness::warp_operation(lane);
}

std::uint64_t matrix_descriptor(const void* first, int k_bytes, int mn_bytes) {
  const std::uint64_t offset = static_cast<const char*>(first) - static_cast<const char*>(dynamic_shared());
  return std::uint64_t(mn_bytes >> 4) << 32 | std::uint64_t(k_bytes >> 4) << 16 | offset >> 4;
}

void group_product(float* c, int columns, const uint4& a, const std::optional<SharedOperand>& shared_a,
                   const SharedOperand& b) {
  GroupProduct lane{c, columns, words_of(a), shared_a, b};
  harness::warp_operation(lane);
}

}  // namespace mlptrain::ptx
