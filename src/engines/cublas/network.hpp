#pragma once

#include <array>
#include <optional>
#include <vector>

#include "cuda/blas.hpp"
#include "cuda/owners.hpp"
#include "layers/layers.hpp"

namespace mlptrain {

// The products and kernels of a step, and the scratch memory between them, which members use in turn.
class CublasNetwork {
 public:
  CublasNetwork(const Shape& shape, const std::vector<MemberPlan>& plans, MemoryPlan& memory);

  // Once `memory` has been allocated.
  void connect(const DataView& data, const MemberTable& members, cudaStream_t stream, bool tf32);

  void enqueue_step(int member, const MemberPlan& plan, int rows) const;
  void enqueue_validation(int member, const MemberPlan& plan) const;

  [[nodiscard]] std::size_t slots() const { return slots_; }
  [[nodiscard]] std::size_t weight_slot(int layer, int unit, int input) const;
  [[nodiscard]] std::size_t bias_slot(int layer, int unit) const;

 private:
  // Widths are padded to multiples of 4: tensor cores and 16-byte accesses need rows that are aligned.
  struct PaddedLayer {
    int width = 0, units = 0;
    int weight_slot = 0, bias_slot = 0;
    DeviceBuffer<float> in;  // [rows, width]
    DeviceBuffer<float> weight_partials, bias_partials;
  };

  // Leaves the errors, and the partial sums of their squares.
  layers::OutputLayer enqueue_forward(const layers::Batch& batch, const float* weights) const;
  [[nodiscard]] layers::Books books(int member, int rows) const;

  std::vector<PaddedLayer> layers_;
  std::size_t slots_ = 0;
  int scratch_rows_ = 0;
  std::array<DeviceBuffer<float>, 2> dz_;
  DeviceBuffer<float> errors_;
  DeviceBuffer<double> squared_errors_;
  DeviceBuffer<layers::Ticket> ticket_;
  DeviceBuffer<std::byte> workspace_;

  DataView data_{};
  MemberTable members_{};
  cudaStream_t stream_ = nullptr;
  std::optional<Blas> blas_;
};

}  // namespace mlptrain
