#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "core/dataset.hpp"
#include "core/training_constants.hpp"
#include "engines/cpu/layout.hpp"

namespace mlptrain::cpu {

// A tile's step and its position in the batch, which together decide its dropout.
struct BatchPlace {
  const TrainingConstants& constants;
  std::int64_t step;
  int first;  // The position in the batch of the tile's first row: a multiple of kSlabRows.
  int batch_rows;
};

// One thread's workspace: a few rows, whose activations stay in its cache from the first layer to the last and back.
class Tile {
 public:
  static constexpr int kMaxRows = 128;
  static_assert(kMaxRows % kSlabRows == 0);

  Tile(const Layout& layout, const Dataset& data);
  static std::size_t floats_needed(const Layout& layout);

  // Writes the predictions, [rows, outputs].
  void predict(const Weights& weights, std::span<const RowIndex> rows, float* outputs);

  // Returns the rows' summed squared error, without dropout.
  double score(const Weights& weights, std::span<const RowIndex> rows);

  // Returns the summed squared error with dropout, and writes the rows' share of `gradient`, or adds it if `add`.
  double train(const Weights& weights, std::span<const RowIndex> rows, const BatchPlace& place, float* gradient,
               bool add);

 private:
  void gather(std::span<const RowIndex> rows);
  void forward(const Weights& weights, int rows, const BatchPlace* dropout);
  double subtract_targets(std::span<const RowIndex> rows, Loss loss, float scale);
  void backward(const Weights& weights, int rows, float keep_scale, float* gradient, bool add);

  // A matrix [kMaxRows, width] of inputs, hidden activations or outputs. The backward pass overwrites it with the
  // gradient of the loss with respect to that layer's pre-activations. With SiLU, a matrix of slopes follows it.
  struct Values {
    AlignedFloats data;
    std::ptrdiff_t stride;

    [[nodiscard]] Strided by_rows() const { return {data.data(), stride, 1}; }
    [[nodiscard]] Strided by_columns() const { return {data.data(), 1, stride}; }
    [[nodiscard]] Panels<const float> source() const { return {data.data(), stride, kPanel}; }
    Panels<float> target() { return {data.data(), stride, kPanel}; }
    float* slopes() { return row(kMaxRows); }
    float* row(std::size_t index) { return &data[index * stride]; }
  };

  const Layout& layout_;
  const Dataset& data_;
  std::vector<Values> values_;
};

}  // namespace mlptrain::cpu
