// The arithmetic of the cpu engine. kernels.cpp is compiled once for each SIMD level, giving one Kernels table each.
#pragma once

#include <cstddef>
#include <cstdint>

#include "core/adam.hpp"

namespace mlptrain::cpu {

// Matrices are cut into panels of 16 columns: a cache line, and a whole number of vectors at every level. Columns
// that only pad the last panel hold zeros.
inline constexpr int kPanel = 16;

// Element (row, column) is data[row * row_stride + column / kPanel * panel_stride + column % kPanel].
template <class T>
struct Panels {
  T* data;
  std::ptrdiff_t row_stride, panel_stride;
};

// Element (row, column) is data[row * row_stride + column * column_stride].
struct Strided {
  const float* data;
  std::ptrdiff_t row_stride, column_stride;
};

// a is [rows, depth], b is [depth, panels * kPanel] and c is [rows, panels * kPanel]. Each element of the product is
// summed in order along `depth`.
struct Product {
  int rows, depth, panels;
  Strided a;
  Panels<const float> b;
  Panels<float> c;
  const float* bias = nullptr;
  float scale = 1;
  float* slopes = nullptr;  // Laid out as c.
};

// Describes ramps to `expand`, which writes their values after the inputs in each row. The ramps of one input are a
// consecutive run of the three arrays. The arrays and the rows have a panel of spare room after their ends.
struct Ramps {
  struct Run {
    int input, first, count;
  };
  int inputs, runs;
  const Run* run;
  const float *centers, *slopes, *heights;
};

// y = x w^T + bias, where x is [rows, panels * kPanel] and w is [outputs, panels * kPanel]. It suits few outputs.
struct DotProducts {
  int rows, outputs, panels;
  Panels<const float> x, w;
  const float* bias;
  float* y;
  std::ptrdiff_t y_stride;
};

// Row r of `activations` is position 32 * first_slab + r of the batch. The matrix has room for whole slabs.
struct Dropout {
  Panels<float> activations;
  float* slopes;  // Laid out as the activations, and dropped with them; or null.
  int slabs, panels, first_slab, layer;
  std::uint64_t seed;
  std::int64_t step;
  std::uint32_t threshold;
};

struct Kernels {
  const char* name;
  void (*assign)(const Product&);         // c = a b
  void (*accumulate)(const Product&);     // c = c + (a b), rounded as assign followed by add_parts would
  void (*forward)(const Product&);        // c = scale max(a b + bias, 0); NaN stays NaN
  void (*backward)(const Product&);       // c = scale (a b) where c was above 0, and 0 elsewhere
  void (*forward_silu)(const Product&);   // c = scale silu(a b + bias), and slopes = its derivative
  void (*backward_silu)(const Product&);  // c = slopes (a b)
  void (*expand)(const Ramps& ramps, float* values, std::ptrdiff_t row_stride, int rows);
  void (*dot)(const DotProducts&);
  void (*drop)(const Dropout&);  // Zeroes what dropout_keeps does not keep.

  // For add_parts and adam, `count` is a multiple of kPanel. add_parts adds parts 1, 2, ... to part 0, in that order.
  void (*add_parts)(float* first_part, std::ptrdiff_t part_stride, int parts, int count);
  void (*adam)(const AdamStep& step, const float* gradient, float* weights, float* first, float* second, int count);

  // Transposes each of `blocks` consecutive kPanel x kPanel blocks, and puts them `to_stride` apart.
  void (*transpose)(const float* from, float* to, std::ptrdiff_t to_stride, int blocks);
};

const Kernels& baseline_kernels();
#ifdef __x86_64__
const Kernels& avx2_kernels();
const Kernels& avx512_kernels();
#endif

}  // namespace mlptrain::cpu
