// The instructions of ptx.cuh, with the register layouts of the PTX manual.
#include "ptx.cuh"

#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>
#include <cstring>
#include <map>
#include <utility>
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

template <bool Transposed>
struct MatrixLoad {
  std::uint32_t* out;
  const void* row;

  static void run(MatrixLoad* const* lanes) {
    std::uint16_t rows[32][8];
    for (int lane = 0; lane < 32; ++lane) std::memcpy(rows[lane], lanes[lane]->row, sizeof rows[lane]);
    for (int lane = 0; lane < 32; ++lane) {
      for (int matrix = 0; matrix < 4; ++matrix) {
        const auto at = [&](int r, int c) -> std::uint32_t {
          return Transposed ? rows[8 * matrix + c][r] : rows[8 * matrix + r][c];
        };
        lanes[lane]->out[matrix] = at(lane / 4, lane % 4 * 2) | at(lane / 4, lane % 4 * 2 + 1) << 16;
      }
    }
  }
};

struct Product {
  const std::uint32_t* a;
  std::array<std::uint32_t, 2> b;
  std::array<float, 4> c;

  static void run(Product* const* lanes) {
    float a[16][16];
    float b[16][8];
    for (int lane = 0; lane < 32; ++lane) {
      const int group = lane / 4;
      for (int half = 0; half < 2; ++half) {
        const int k = lane % 4 * 2 + half;
        const auto value = [&](std::uint32_t pair) { return kFromFp16[pair >> 16 * half & 0xffff]; };
        for (int i = 0; i < 4; ++i) a[group + i % 2 * 8][k + i / 2 * 8] = value(lanes[lane]->a[i]);
        for (int i = 0; i < 2; ++i) b[k + i * 8][group] = value(lanes[lane]->b[i]);
      }
    }
    for (int row = 0; row < 16; ++row) {
      float sums[8] = {};
      for (int k = 0; k < 16; ++k) {
        for (int column = 0; column < 8; ++column) sums[column] += a[row][k] * b[k][column];
      }
      for (int column = 0; column < 8; ++column) {
        lanes[row % 8 * 4 + column / 2]->c[row / 8 * 2 + column % 2] += sums[column];
      }
    }
  }
};

// A thread's copies land only when it waits for them.
struct Copies {
  using Group = std::vector<std::pair<void*, const void*>>;
  Group open;
  std::vector<Group> closed;
};

Copies& pending_copies() {
  static std::map<std::pair<unsigned, unsigned>, Copies> by_thread;
  return by_thread[{blockIdx.y * gridDim.x + blockIdx.x, threadIdx.x}];
}

}  // namespace

std::uint64_t nanoseconds() {
  return std::chrono::steady_clock::now().time_since_epoch() / std::chrono::nanoseconds(1);
}

std::uint32_t pack_fp16(float low, float high) { return to_fp16(low) | to_fp16(high) << 16; }
std::uint32_t pack_bf16(float low, float high) { return to_bf16(low) | to_bf16(high) << 16; }

void copy_async(void* shared, const void* global) {
  std::memset(shared, harness::kUndefinedByte, 16);
  pending_copies().open.emplace_back(shared, global);
}

void close_copy_group() { pending_copies().closed.push_back(std::exchange(pending_copies().open, {})); }

void land_copies(std::size_t unfinished_groups) {
  for (auto& groups = pending_copies().closed; groups.size() > unfinished_groups; groups.erase(groups.begin())) {
    for (const auto& [to, from] : groups.front()) std::memcpy(to, from, 16);
  }
}

void load_matrices(std::uint32_t (&out)[4], const void* row) {
  MatrixLoad<false> lane{out, row};
  harness::warp_operation(lane);
}

void load_matrices_transposed(std::uint32_t (&out)[4], const void* row) {
  MatrixLoad<true> lane{out, row};
  harness::warp_operation(lane);
}

void mma(float& c0, float& c1, float& c2, float& c3, const std::uint32_t (&a)[4], std::uint32_t b0, std::uint32_t b1) {
  Product lane{a, {b0, b1}, {c0, c1, c2, c3}};
  harness::warp_operation(lane);
  std::tie(c0, c1, c2, c3) = std::tuple_cat(lane.c);
}

}  // namespace mlptrain::ptx
