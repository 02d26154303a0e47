// The kernels that run between the cuBLAS engine's matrix products. Matrices are row-major fp32, and widths are padded
// with zeros to multiples of 4. Whatever changes from step to step is read from device memory, since a graph freezes
// arguments.
#pragma once

#include "common/views.hpp"
#include "core/adam.hpp"
#include "core/shape.hpp"

namespace mlptrain::layers {

// Left by one kernel for all the blocks of a later one, which could not read the chunk state while it changes.
struct Ticket {
  AdamStep adam;
  float gradient_scale;
  bool running;
};

struct Batch {
  MemberPlan plan;
  ChunkState* state;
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
// step's ticket.
void launch_gather(const DataView& data, const Batch& batch, float* x, int width, float* errors, Ticket* ticket,
                   cudaStream_t stream);

// In place: h = dropout(relu(h + bias)).
void launch_activate(const Batch& batch, int layer, float* h, const float* bias, int width, cudaStream_t stream);

struct OutputLayer {
  const float* h;  // [padded_rows, width]
  const float* weights;
  const float* bias;
  float* errors;  // [padded_rows, outputs]
  int width, outputs;
};

// In place: errors = h weights^T + bias - errors. Sets the partial sums of their squares, or adds to those of the
// validation batch before.
void launch_errors(const Batch& batch, const OutputLayer& layer, double* squared_errors, cudaStream_t stream);

// Where a backward kernel puts dZ [padded_rows, width], and the partial sums of its columns.
struct HiddenGradient {
  float* dz;
  float* bias_partials;
};

// From the errors: the partial gradients of the output layer, and dZ of the last hidden layer. All three
// have as many partials as the weights.
void launch_output_backward(const Batch& batch, const OutputLayer& layer, float* weight_partials, float* bias_partials,
                            const HiddenGradient& hidden, cudaStream_t stream);

// In place, from dH to dZ.
void launch_deactivate(const Batch& batch, const float* h, int width, const HiddenGradient& hidden,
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

struct Books {
  MemberTable members;
  int member;
  const Ticket* ticket;
  const double* squared_errors;
  int error_count;
};

// Sums the partial gradients, applies Adam and counts the step.
void launch_update(const Tensors& tensors, const Books& books, cudaStream_t stream);

// After the last validation batch: closes the epoch and, given patience, keeps the weights if they are the best.
void launch_close_epoch(const Books& books, bool patient, cudaStream_t stream);

}  // namespace mlptrain::layers
