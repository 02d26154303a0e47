// Where the fused kernel keeps each parameter. Kernel and host share this one description.
#pragma once

#include "core/host_device.hpp"

namespace mlptrain::fused {

inline constexpr int kTileSide = 16;  // Matrices are cut into square tiles, the A operand of one tensor-core product.
inline constexpr int kMaxOutputs = 8;

// Weights and gradients travel between blocks in packets of four 32-bit words, and a word has two slots. A word of W1
// or W2 holds two 16-bit numbers. Any other holds one fp32 number, and its second slot is padding.
inline constexpr int kPacketWords = 4;
inline constexpr int kPacketSlots = 2 * kPacketWords;
inline constexpr int kTilePackets = kTileSide * kTileSide / kPacketSlots;

// A network padded with zeros to these widths. Each packet is what one lane holds in its registers:
//
//   W1, and W2 transposed   tile by tile, a packet for each of the 32 lanes
//   the hidden biases       b1[u], b2[u], b1[u + 8], b2[u + 8], for the first eight units u of each tile
//   each pair of outputs    W3[o, u], W3[o + 1, u], W3[o, u + 8], W3[o + 1, u + 8] likewise; then b3[o], b3[o + 1]
struct Layout {
  int inputs, hidden1, hidden2;

  // The number of each part's first packet.
  [[nodiscard]] MLPTRAIN_HD constexpr int w2() const { return hidden1 * inputs / kPacketSlots; }
  [[nodiscard]] MLPTRAIN_HD constexpr int biases() const { return w2() + hidden1 * hidden2 / kPacketSlots; }
  [[nodiscard]] MLPTRAIN_HD constexpr int w3(int pair) const {
    return biases() + hidden1 / 2 + pair * (hidden2 / 2 + 1);
  }
  [[nodiscard]] MLPTRAIN_HD constexpr int b3(int pair) const { return w3(pair) + hidden2 / 2; }

  [[nodiscard]] MLPTRAIN_HD constexpr int packets(int outputs) const { return w3((outputs + 1) / 2); }

  // Packets from one copy of the parameters to the next: room for any number of outputs, in whole cache lines.
  [[nodiscard]] MLPTRAIN_HD constexpr int stride() const { return round_up(packets(kMaxOutputs), 8); }

  [[nodiscard]] constexpr int weight_slot(int layer, int unit, int input) const {
    if (layer == 0) return matrix_slot(0, unit, input, inputs);
    if (layer == 1) return matrix_slot(w2(), input, unit, hidden2);
    return vector_slot(w3(unit / 2), input, unit % 2);
  }

  [[nodiscard]] constexpr int bias_slot(int layer, int unit) const {
    return layer < 2 ? vector_slot(biases(), unit, layer) : vector_slot(b3(unit / 2), 0, unit % 2);
  }

 private:
  static constexpr int matrix_slot(int first_packet, int row, int column, int columns) {
    const int tile = row / kTileSide * (columns / kTileSide) + column / kTileSide;
    const int lane = row % 8 * 4 + column % 8 / 2;
    const int word = column % kTileSide / 8 * 2 + row % kTileSide / 8;
    return (first_packet + tile * kTilePackets + lane) * kPacketSlots + 2 * word + column % 2;
  }

  static constexpr int vector_slot(int first_packet, int unit, int which_of_two) {
    const int word = unit % kTileSide / 8 * 2 + which_of_two;
    return (first_packet + unit / kTileSide * 8 + unit % 8) * kPacketSlots + 2 * word;
  }
};

}  // namespace mlptrain::fused
