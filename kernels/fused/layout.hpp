// Where the fused kernel keeps each parameter. Kernel and host share this one description.
#pragma once

#include "core/host_device.hpp"

namespace mlptrain::fused {

inline constexpr int kTileSide = 16;  // Matrices are cut into square tiles, the A operand of one tensor-core product.
inline constexpr int kTileSlots = kTileSide * kTileSide;
inline constexpr int kMaxOutputs = 8;

// A network padded with zeros to these widths. Its slots are W1 and W2 tile by tile, then b1, b2, b3 (padded to
// kMaxOutputs) and the rows of W3.
struct Layout {
  int inputs, hidden1, hidden2;

  [[nodiscard]] MLPTRAIN_HD constexpr int w2() const { return hidden1 * inputs; }
  [[nodiscard]] MLPTRAIN_HD constexpr int b1() const { return w2() + hidden2 * hidden1; }
  [[nodiscard]] MLPTRAIN_HD constexpr int b2() const { return b1() + hidden1; }
  [[nodiscard]] MLPTRAIN_HD constexpr int b3() const { return b2() + hidden2; }
  [[nodiscard]] MLPTRAIN_HD constexpr int w3() const { return b3() + kMaxOutputs; }
  [[nodiscard]] MLPTRAIN_HD constexpr int slots(int outputs) const { return w3() + outputs * hidden2; }
  [[nodiscard]] MLPTRAIN_HD constexpr int matrix_slots() const { return b1(); }
};

// Within a matrix, slots follow the registers that hold the gradient (see Accumulator in tile.cuh), so that a warp
// stores half a tile with one coalesced 16-byte write a lane.
constexpr int matrix_slot(int row, int column, int columns) {
  const int tile = row / kTileSide * (columns / kTileSide) + column / kTileSide;
  const int lane = row % 8 * 4 + column % 8 / 2;
  return tile * kTileSlots + column % kTileSide / 8 * (kTileSlots / 2) + lane * 4 + row % kTileSide / 8 * 2 +
         column % 2;
}

}  // namespace mlptrain::fused
