// The kernels that run between the cuBLAS engine's matrix products. Whatever changes from step to step is read from
// device memory, since a graph freezes its arguments.
//
// T is the type in which the operands of products are stored: float, or __half in mixed precision. Everything else,
// and all arithmetic here, is fp32. Matrices are row-major, and their rows are padded with zeros to kAlignment<T>.
#pragma once

#include <cuda_fp16.h>

#include <type_traits>

#include "common/views.hpp"
#include "core/adam.hpp"
#include "core/shape.hpp"

namespace mlptrain::layers {

template <class T>
inline constexpr bool kIsHalf = std::is_same_v<T, __half>;

// Elements in 16 bytes. Tensor cores and vector accesses need rows that are aligned to that.
template <class T>
inline constexpr int kAlignment = 16 / sizeof(T);

// What all blocks need to know of the current step. They cannot read it from the chunk state, because one block of the
// same kernel advances that.
struct StepConstants {
  AdamStep adam;
  float loss_scale;      // The backward pass multiplies the errors by this power of two.
  float gradient_scale;  // 2 / (rows x outputs x loss_scale), applied to the summed gradient.
  bool running;
};

struct Batch {
  MemberPlan plan;
  ChunkState* state;
  StepConstants* step;
  bool training;
  int first_val_row;  // When validating, the place in the list where this batch starts.
  int rows;
  int padded_rows;  // The rows after `rows` have zero inputs and zero error, and so add to no gradient.
};

// The partial sums of one tensor take about this much memory at most.
inline constexpr int kPartialFloats = 1 << 21;

// Kernels that sum over rows write one partial sum for each of this many blocks.
int column_partials(int padded_rows, int floats_each);
int error_partials(int padded_rows);

// Copies the batch's inputs to x [padded_rows, width] and its targets to errors [padded_rows, outputs], and writes the
// step's constants, with a loss scale of 1.
template <class T>
void launch_gather(const DataView& data, const Batch& batch, T* x, int width, float* errors, cudaStream_t stream);

// In place: h = dropout(relu(h + bias)).
template <class T>
void launch_activation(const Batch& batch, int layer, T* h, const float* bias, int width, cudaStream_t stream);

template <class T>
struct OutputLayer {
  const T* h;  // [padded_rows, width]
  const float* weights;
  const float* bias;
  float* errors;  // [padded_rows, outputs]
  int width, outputs;
};

// In place: errors = h weights^T + bias - errors. Writes the partial sums of their squares; a validation batch other
// than the first adds to them instead.
template <class T>
void launch_errors(const Batch& batch, const OutputLayer<T>& layer, double* squared_errors, cudaStream_t stream);

// Where a backward kernel puts dZ [padded_rows, width], and the partial sums of its columns.
template <class T>
struct HiddenGradient {
  T* dz;
  float* bias_partials;
};

// From the errors, computes the partial gradients of the output layer and dZ of the last hidden layer. The weights and
// both biases get the same number of partials.
template <class T>
void launch_output_backward(const Batch& batch, const OutputLayer<T>& layer, float* weight_partials,
                            float* bias_partials, const HiddenGradient<T>& hidden, cudaStream_t stream);

// In place, from dH to dZ: the derivative of ReLU and dropout.
template <class T>
void launch_activation_backward(const Batch& batch, const T* h, int width, const HiddenGradient<T>& hidden,
                                cudaStream_t stream);

// A run of slots and its partial gradients, [count, slots].
struct Tensor {
  const float* partials;
  int count, first_slot, slots;
};

struct Tensors {
  int count;
  Tensor list[2 * (kMaxHiddenLayers + 1)];
};

// One member's step or validation, after its forward pass.
struct MemberLoss {
  MemberTable members;
  int member;
  StepConstants* step;
  const double* squared_errors;  // The partial sums that launch_errors wrote.
  int error_count;
};

// Sets the step's loss scale from the size of its errors, so that the gradients suit the range of fp16.
void launch_loss_scale(const MemberLoss& loss, cudaStream_t stream);

// Sums the partial gradients, applies Adam and counts the step. Unless `half_weights` is null, it gets the member's new
// weights in fp16.
void launch_update(const Tensors& tensors, const MemberLoss& loss, __half* half_weights, cudaStream_t stream);

// Writes that copy of weights that did not come from an update.
void launch_round_weights(const float* weights, __half* half_weights, std::size_t slots, cudaStream_t stream);

// After the last validation batch: closes the epoch and, given patience, keeps the weights if they are the best.
void launch_close_epoch(const MemberLoss& loss, bool patient, cudaStream_t stream);

}  // namespace mlptrain::layers
