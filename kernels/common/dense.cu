// Prediction has a product of its own, so that a run on the fused engine never has to load cuBLAS.
#include "common/dense.hpp"
#include "cuda/launch.hpp"

namespace mlptrain {
namespace {

constexpr int kSide = 16;  // Threads along each side of a block, and the depth of a staged panel.
constexpr int kEach = 4;   // Rows, and columns, that a thread computes.
constexpr int kTile = kSide * kEach;

// Mapping:  block (x, y) owns a 64x64 tile of `out`; thread (r, c) its rows r + 16 i and columns c + 16 j.
// Tail:     what lies outside the matrices loads as zero and is not stored.
// Barriers: (1) both panels are staged; (2) all have read them, so the next may be.
__global__ void dense_kernel(DenseLayer layer) {
  __shared__ float in[kTile][kSide + 1];  // The odd stride keeps a column's reads in different banks.
  __shared__ float weights[kTile][kSide + 1];
  const int r = threadIdx.x / kSide;
  const int c = threadIdx.x % kSide;
  const int first_row = blockIdx.x * kTile;
  const int first_unit = blockIdx.y * kTile;

  float sums[kEach][kEach] = {};
  for (int k = c; k - c < layer.inputs; k += kSide) {
    for (int line = r; line < kTile; line += kSide) {
      const int row = first_row + line;
      const int unit = first_unit + line;
      in[line][c] = 0;
      if (row < layer.rows && k < layer.inputs) {
        const std::size_t source = layer.in_rows != nullptr ? layer.in_rows[row] : row;
        in[line][c] = layer.encoding.value(layer.in + source * layer.in_stride, k);
      }
      weights[line][c] = unit < layer.outputs && k < layer.inputs ? layer.weights[unit * layer.inputs + k] : 0;
    }
    __syncthreads();
    for (int depth = 0; depth < kSide; ++depth) {
#pragma unroll
      for (int i = 0; i < kEach * kEach; ++i) {
        sums[i / kEach][i % kEach] += in[r + i / kEach * kSide][depth] * weights[c + i % kEach * kSide][depth];
      }
    }
    __syncthreads();
  }

#pragma unroll
  for (int i = 0; i < kEach * kEach; ++i) {
    const int row = first_row + r + i / kEach * kSide;
    const int unit = first_unit + c + i % kEach * kSide;
    if (row >= layer.rows || unit >= layer.outputs) continue;
    const float z = sums[i / kEach][i % kEach] + layer.bias[unit];
    layer.out[static_cast<std::size_t>(row) * layer.outputs + unit] =
        layer.is_hidden ? activate(layer.activation, z).value : z;
  }
}

}  // namespace

void launch_dense(const DenseLayer& layer, cudaStream_t stream) {
  launch(dense_kernel, {dim3(ceil_div(layer.rows, kTile), ceil_div(layer.outputs, kTile)), kSide * kSide, stream},
         layer);
}

}  // namespace mlptrain
