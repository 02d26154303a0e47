#include "cudnn_pointwise.hpp"

#include <array>
#include <string>
#include <utility>

#include "mlptrain/error.hpp"

namespace mlptrain {
namespace {

template <class T>
void set(Pointwise::Value on, cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type, const T& value) {
  check_cudnn(cudnnBackendSetAttribute(on, name, type, 1, static_cast<const void*>(&value)));
}

template <class List>
void set_list(Pointwise::Value on, cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type,
              const List& list) {
  check_cudnn(cudnnBackendSetAttribute(on, name, type, std::ssize(list), static_cast<const void*>(list.data())));
}

void link(Pointwise::Value on, cudnnBackendAttributeName_t name, Pointwise::Value to) {
  set(on, name, CUDNN_TYPE_BACKEND_DESCRIPTOR, to);
}

Pointwise::Value finished(Pointwise::Value descriptor) {
  check_cudnn(cudnnBackendFinalize(descriptor));
  return descriptor;
}

}  // namespace

void check_cudnn(cudnnStatus_t status) {
  if (status == CUDNN_STATUS_SUCCESS) return;
  std::array<char, 512> detail{};
  cudnnGetLastErrorString(detail.data(), detail.size());
  throw DeviceError(std::string(cudnnGetErrorString(status)) + ": " + detail.data());
}

Pointwise::Value Pointwise::make(cudnnBackendDescriptorType_t type) {
  Value descriptor = nullptr;
  check_cudnn(cudnnBackendCreateDescriptor(type, &descriptor));
  return descriptors_.emplace_back(descriptor).get();
}

Pointwise::Value Pointwise::tensor(float* memory, std::int64_t rows, std::int64_t columns) {
  Value tensor = make(CUDNN_BACKEND_TENSOR_DESCRIPTOR);
  const std::int64_t id = std::ssize(descriptors_);
  set(tensor, CUDNN_ATTR_TENSOR_UNIQUE_ID, CUDNN_TYPE_INT64, id);
  set(tensor, CUDNN_ATTR_TENSOR_DATA_TYPE, CUDNN_TYPE_DATA_TYPE, CUDNN_DATA_FLOAT);
  set(tensor, CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, CUDNN_TYPE_INT64, std::int64_t{16});
  set(tensor, CUDNN_ATTR_TENSOR_IS_VIRTUAL, CUDNN_TYPE_BOOLEAN, memory == nullptr);
  set_list(tensor, CUDNN_ATTR_TENSOR_DIMENSIONS, CUDNN_TYPE_INT64, std::array<std::int64_t, 3>{1, rows, columns});
  set_list(tensor, CUDNN_ATTR_TENSOR_STRIDES, CUDNN_TYPE_INT64,
           std::array<std::int64_t, 3>{rows * columns, columns, 1});
  if (memory != nullptr) {
    ids_.push_back(id);
    pointers_.push_back(memory);
  }
  return finished(tensor);
}

Pointwise::Value Pointwise::apply(cudnnPointwiseMode_t mode, Value a, Value b, float* memory) {
  Value kind = make(CUDNN_BACKEND_POINTWISE_DESCRIPTOR);
  set(kind, CUDNN_ATTR_POINTWISE_MODE, CUDNN_TYPE_POINTWISE_MODE, mode);
  set(kind, CUDNN_ATTR_POINTWISE_MATH_PREC, CUDNN_TYPE_DATA_TYPE, CUDNN_DATA_FLOAT);

  const bool backward = mode == CUDNN_POINTWISE_RELU_BWD;  // Then `a` is the activation and `b` its gradient.
  Value result = matrix(memory);
  Value operation = make(CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR);
  link(operation, CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR, finished(kind));
  link(operation, CUDNN_ATTR_OPERATION_POINTWISE_XDESC, a);
  if (b != nullptr)
    link(operation, backward ? CUDNN_ATTR_OPERATION_POINTWISE_DYDESC : CUDNN_ATTR_OPERATION_POINTWISE_BDESC, b);
  link(operation, backward ? CUDNN_ATTR_OPERATION_POINTWISE_DXDESC : CUDNN_ATTR_OPERATION_POINTWISE_YDESC, result);
  operations_.push_back(finished(operation));
  return result;
}

// Null where this configuration cannot run the graph.
Pointwise::Value Pointwise::plan_with(Value configuration, std::size_t workspace_bytes) {
  Value plan = make(CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR);
  link(plan, CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, configuration);
  set(plan, CUDNN_ATTR_EXECUTION_PLAN_HANDLE, CUDNN_TYPE_HANDLE, handle_);
  if (cudnnBackendFinalize(plan) != CUDNN_STATUS_SUCCESS) return nullptr;
  std::int64_t count = 0;
  std::int64_t needed = 0;
  check_cudnn(
      cudnnBackendGetAttribute(plan, CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE, CUDNN_TYPE_INT64, 1, &count, &needed));
  return std::cmp_less_equal(needed, workspace_bytes) ? plan : nullptr;
}

void Pointwise::compile(void* workspace, std::size_t workspace_bytes) {
  Value graph = make(CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR);
  set(graph, CUDNN_ATTR_OPERATIONGRAPH_HANDLE, CUDNN_TYPE_HANDLE, handle_);
  set_list(graph, CUDNN_ATTR_OPERATIONGRAPH_OPS, CUDNN_TYPE_BACKEND_DESCRIPTOR, operations_);
  finished(graph);

  for (const cudnnBackendHeurMode_t mode : {CUDNN_HEUR_MODE_A, CUDNN_HEUR_MODE_FALLBACK}) {
    Value advice = make(CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR);
    link(advice, CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, graph);
    set(advice, CUDNN_ATTR_ENGINEHEUR_MODE, CUDNN_TYPE_HEUR_MODE, mode);
    if (plan_ != nullptr || cudnnBackendFinalize(advice) != CUDNN_STATUS_SUCCESS) continue;
    std::array<Value, 16> best{};
    for (Value& configuration : best) configuration = make(CUDNN_BACKEND_ENGINECFG_DESCRIPTOR);
    std::int64_t count = 0;
    check_cudnn(cudnnBackendGetAttribute(advice, CUDNN_ATTR_ENGINEHEUR_RESULTS, CUDNN_TYPE_BACKEND_DESCRIPTOR,
                                         std::ssize(best), &count, static_cast<void*>(best.data())));
    for (int i = 0; i < std::min(count, std::ssize(best)) && plan_ == nullptr; ++i)
      plan_ = plan_with(best.at(i), workspace_bytes);
  }
  if (plan_ == nullptr) throw DeviceError("cuDNN has no engine for an element-wise graph");

  arguments_ = make(CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR);
  set_list(arguments_, CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, CUDNN_TYPE_INT64, ids_);
  set_list(arguments_, CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CUDNN_TYPE_VOID_PTR, pointers_);
  set(arguments_, CUDNN_ATTR_VARIANT_PACK_WORKSPACE, CUDNN_TYPE_VOID_PTR, workspace);
  finished(arguments_);
}

void Pointwise::run() const { check_cudnn(cudnnBackendExecute(handle_, plan_, arguments_)); }

}  // namespace mlptrain
