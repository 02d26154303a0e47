#pragma once

#include <array>
#include <optional>
#include <vector>

#include "cuda/blas.hpp"
#include "cuda/owners.hpp"
#include "layers/layers.hpp"

namespace mlptrain {

// The products and kernels of a step, and the scratch memory between them, which members use in turn. T is the
// type in which the operands of the products are stored: float or __half.
template <class T>
class CublasNetwork {
 public:
  CublasNetwork(const Shape& shape, const std::vector<MemberPlan>& plans, MemoryPlan& memory);

  // Once `memory` has been allocated.
  void connect(const DataView& data, const MemberTable& members, cudaStream_t stream, bool tf32);

  // To be called whenever a member's weights have been set from outside. It needs no connect.
  void weights_were_set(int member, const float* weights, cudaStream_t stream) const;

  void enqueue_step(int member, const MemberPlan& plan, int rows) const;
  void enqueue_validation(int member, const MemberPlan& plan) const;

  [[nodiscard]] std::size_t slots() const { return slots_; }
  [[nodiscard]] std::size_t weight_slot(int layer, int unit, int input) const;
  [[nodiscard]] std::size_t bias_slot(int layer, int unit) const;

 private:
  static constexpr int kAlignment = layers::kAlignment<T>;

  // Widths are padded to multiples of kAlignment.
  struct PaddedLayer {
    int width = 0, units = 0;
    int weight_slot = 0, bias_slot = 0;
    DeviceBuffer<T> in;  // [rows, width]
    DeviceBuffer<float> weight_partials, bias_partials;
  };

  // Leaves the errors, and the partial sums of their squares.
  layers::OutputLayer<T> enqueue_forward(const layers::Batch& batch, int member) const;
  [[nodiscard]] layers::MemberLoss loss_of(int member, int rows) const;
  [[nodiscard]] __half* half_weights(int member) const;  // Null unless T is __half.
  [[nodiscard]] const T* product_weights(int member) const;

  std::vector<PaddedLayer> layers_;
  std::size_t slots_ = 0;
  int scratch_rows_ = 0;
  std::array<DeviceBuffer<T>, 2> dz_;
  DeviceBuffer<__half> half_weights_;  // [member, slot]
  DeviceBuffer<float> errors_;
  DeviceBuffer<double> squared_errors_;
  DeviceBuffer<layers::StepConstants> step_;
  DeviceBuffer<std::byte> workspace_;

  DataView data_{};
  MemberTable members_{};
  cudaStream_t stream_ = nullptr;
  std::optional<Blas<T>> blas_;
};

}  // namespace mlptrain
