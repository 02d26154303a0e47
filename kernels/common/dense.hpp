#pragma once

#include "common/views.hpp"

namespace mlptrain {

// One layer of a prediction, in fp32: out[rows, outputs] = in[rows, inputs] weights[outputs, inputs]^T + bias.
struct DenseLayer {
  const float* in;
  int in_stride;
  const RowIndex* in_rows;  // Which rows of `in`; null for the first `rows`.
  Encoding encoding;        // Of a row of `in`.
  const float* weights;
  const float* bias;
  float* out;
  int rows, inputs, outputs;
  bool is_hidden;
  Activation activation;
};

void launch_dense(const DenseLayer& layer, cudaStream_t stream);

}  // namespace mlptrain
