#pragma once

#include <cudnn.h>

#include <cstdint>
#include <vector>

#include "cuda/owners.hpp"

namespace mlptrain {

void check_cudnn(cudnnStatus_t status);

// Element-wise operations on fp32 matrices that cuDNN fuses into one kernel, through its graph API: cuDNN 9 has
// deprecated the older activation and tensor calls.
class Pointwise {
 public:
  using Value = cudnnBackendDescriptor_t;

  Pointwise(cudnnHandle_t handle, int rows, int columns) : handle_(handle), rows_(rows), columns_(columns) {}

  Value matrix(float* memory) { return tensor(memory, rows_, columns_); }
  Value row(float* memory) { return tensor(memory, 1, columns_); }
  Value scalar(float* memory) { return tensor(memory, 1, 1); }

  // `b` is null for an operation of one operand. The result is also written to `memory`, if that is given.
  Value apply(cudnnPointwiseMode_t mode, Value a, Value b = nullptr, float* memory = nullptr);

  // Once, after the last apply. `workspace` is device memory.
  void compile(void* workspace, std::size_t workspace_bytes);
  void run() const;

 private:
  Value make(cudnnBackendDescriptorType_t type);
  Value tensor(float* memory, std::int64_t rows, std::int64_t columns);
  Value plan_with(Value configuration, std::size_t workspace_bytes);

  cudnnHandle_t handle_;
  int rows_, columns_;
  std::vector<Owner<cudnnBackendDescriptor_t, cudnnBackendDestroyDescriptor>> descriptors_;
  std::vector<Value> operations_;
  std::vector<std::int64_t> ids_;
  std::vector<void*> pointers_;
  Value plan_ = nullptr, arguments_ = nullptr;
};

}  // namespace mlptrain
