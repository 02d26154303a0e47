#include "engines/cublas/network.hpp"

#include <algorithm>
#include <bit>
#include <climits>

#include "core/setting.hpp"
#include "mlptrain/error.hpp"

namespace mlptrain {
namespace {

constexpr int kMostShares = 32;

// A weight gradient is a small matrix summed over many rows, which would keep only a few multiprocessors busy. So the
// rows are cut into equal shares, each with its own product, and the update adds those up. A power of two.
int shares_of(int rows) { return static_cast<int>(std::bit_floor<unsigned>(std::clamp(rows / 64, 1, kMostShares))); }

// Large layers fill the card anyway, and take fewer shares.
int shares_of(int rows, int weights) {
  return std::min(shares_of(rows),
                  static_cast<int>(std::bit_floor<unsigned>(std::max(1, layers::kPartialFloats / weights))));
}

}  // namespace

template <class T>
CublasNetwork<T>::CublasNetwork(const Shape& shape, const std::vector<MemberPlan>& plans, MemoryPlan& memory)
    : layers_(shape.hidden.size() + 1) {
  constexpr int kValidationFloats = 1 << 21;  // Small batches need not make validation slow.
  const int widest = round_up(std::ranges::max(shape.hidden), kAlignment);
  int batch_rows = 0;
  for (const MemberPlan& plan : plans) {
    if (plan.recipe.batch_rows > INT_MAX - kMostShares)
      throw InputError("the batch is too large for a GPU; lower " + setting("batch_size"));
    batch_rows = std::max(batch_rows, round_up(plan.recipe.batch_rows, kMostShares));
    const int val_rows = std::min(plan.recipe.val_rows, kValidationFloats / std::max(widest, shape.inputs));
    scratch_rows_ = std::max({scratch_rows_, batch_rows, val_rows});
  }

  std::size_t depth = 0;
  for (const Layer& given : shape.layers()) {
    PaddedLayer& layer = layers_[depth++];
    const bool hidden = depth < layers_.size();
    layer.width = round_up(given.inputs, kAlignment);
    layer.units = hidden ? round_up(given.outputs, kAlignment) : given.outputs;
    const int weights = layer.units * layer.width;
    layer.weight_slot = static_cast<int>(slots_);
    layer.bias_slot = layer.weight_slot + weights;
    slots_ += weights + round_up(layer.units, 4);
    memory.add(layer.in, static_cast<std::size_t>(scratch_rows_) * layer.width);
    memory.add(layer.weight_partials,
               (hidden ? shares_of(batch_rows, weights) : layers::column_partials(batch_rows, weights)) * weights);
    memory.add(layer.bias_partials, layers::column_partials(batch_rows, layer.units) * round_up(layer.units, 4));
  }
  for (auto& buffer : dz_) memory.add(buffer, static_cast<std::size_t>(batch_rows) * widest);
  memory.add(errors_, static_cast<std::size_t>(scratch_rows_) * shape.outputs);
  memory.add(squared_errors_, layers::error_partials(scratch_rows_));
  memory.add(step_, 1);
  if (layers::kIsHalf<T>) memory.add(half_weights_, plans.size() * round_up<std::size_t>(slots_, kAlignment));
  memory.add(workspace_, Blas<T>::kWorkspaceBytes);
  memory.reserve(std::size_t{64} << 20);  // For cuBLAS's handle and code, and the graphs.
}

template <class T>
void CublasNetwork<T>::connect(const DataView& data, const MemberTable& members, cudaStream_t stream, bool tf32) {
  data_ = data;
  members_ = members;
  stream_ = stream;
  blas_.emplace(stream, workspace_.get(), tf32);
}

template <class T>
std::size_t CublasNetwork<T>::weight_slot(int layer, int unit, int input) const {
  return layers_[layer].weight_slot + unit * layers_[layer].width + input;
}

template <class T>
std::size_t CublasNetwork<T>::bias_slot(int layer, int unit) const {
  return layers_[layer].bias_slot + unit;
}

template <class T>
layers::MemberLoss CublasNetwork<T>::loss_of(int member, int rows) const {
  return {members_, member, step_.get(), squared_errors_.get(), layers::error_partials(rows)};
}

template <class T>
__half* CublasNetwork<T>::half_weights(int member) const {
  return layers::kIsHalf<T> ? half_weights_.get() + member * round_up<std::size_t>(slots_, kAlignment) : nullptr;
}

template <class T>
const T* CublasNetwork<T>::product_weights(int member) const {
  if constexpr (layers::kIsHalf<T>) {
    return half_weights(member);
  } else {
    return members_.parameters_of(member).weights;
  }
}

template <class T>
void CublasNetwork<T>::weights_were_set(int member, const float* weights, cudaStream_t stream) const {
  if (layers::kIsHalf<T>) layers::launch_round_weights(weights, half_weights(member), slots_, stream);
}

template <class T>
layers::OutputLayer<T> CublasNetwork<T>::enqueue_forward(const layers::Batch& batch, int member) const {
  const float* weights = members_.parameters_of(member).weights;
  layers::launch_gather(data_, batch, layers_[0].in.get(), layers_[0].width, errors_.get(), stream_);
  for (int i = 0; i + 1 < std::ssize(layers_); ++i) {
    const PaddedLayer& layer = layers_[i];
    T* out = layers_[i + 1].in.get();
    blas_->forward(layer.in.get(), product_weights(member) + layer.weight_slot, out, batch.padded_rows, layer.width,
                   layer.units);
    layers::launch_activation(batch, i, out, weights + layer.bias_slot, layer.units, stream_);
  }
  const PaddedLayer& last = layers_.back();
  const layers::OutputLayer<T> output = {
      last.in.get(), weights + last.weight_slot, weights + last.bias_slot, errors_.get(), last.width, last.units};
  layers::launch_errors(batch, output, squared_errors_.get(), stream_);
  return output;
}

template <class T>
void CublasNetwork<T>::enqueue_step(int member, const MemberPlan& plan, int rows) const {
  const int padded_rows = round_up(rows, shares_of(rows));
  const layers::Batch batch = {plan, members_.chunk_states + member, step_.get(), true, 0, rows, padded_rows};
  const layers::OutputLayer<T> output = enqueue_forward(batch, member);
  const layers::MemberLoss loss = loss_of(member, padded_rows);
  if (layers::kIsHalf<T>) layers::launch_loss_scale(loss, stream_);

  layers::Tensors tensors{};
  const int top_partials = layers::column_partials(padded_rows, output.width * output.outputs);
  const auto add_tensors = [&](const PaddedLayer& layer, int weight_partials, int bias_partials) {
    tensors.list[tensors.count++] = {layer.weight_partials.get(), weight_partials, layer.weight_slot,
                                     layer.units * layer.width};
    tensors.list[tensors.count++] = {layer.bias_partials.get(), bias_partials, layer.bias_slot,
                                     round_up(layer.units, 4)};
  };
  const auto gradient_of = [&](int i) {
    return layers::HiddenGradient<T>{dz_.at(i % 2).get(), layers_[i].bias_partials.get()};
  };

  const int top = static_cast<int>(layers_.size()) - 2;
  layers::launch_output_backward(batch, output, layers_.back().weight_partials.get(),
                                 layers_.back().bias_partials.get(), gradient_of(top), stream_);
  add_tensors(layers_.back(), top_partials, top_partials);
  for (int i = top; i >= 0; --i) {
    const PaddedLayer& layer = layers_[i];
    const int shares = shares_of(rows, layer.units * layer.width);
    blas_->weight_gradient(gradient_of(i).dz, layer.in.get(), layer.weight_partials.get(), padded_rows, layer.width,
                           layer.units, shares);
    add_tensors(layer, shares, i == top ? top_partials : layers::column_partials(padded_rows, layer.units));
    if (i == 0) break;
    blas_->backward(gradient_of(i).dz, product_weights(member) + layer.weight_slot, gradient_of(i - 1).dz, padded_rows,
                    layer.width, layer.units);
    layers::launch_activation_backward(batch, layer.in.get(), layer.width, gradient_of(i - 1), stream_);
  }
  layers::launch_update(tensors, loss, half_weights(member), stream_);
}

template <class T>
void CublasNetwork<T>::enqueue_validation(int member, const MemberPlan& plan) const {
  const int val_rows = plan.recipe.val_rows;
  for (int first = 0; first < val_rows;) {
    const int rows = std::min(scratch_rows_, val_rows - first);
    enqueue_forward({plan, members_.chunk_states + member, step_.get(), false, first, rows, rows}, member);
    first += rows;
  }
  layers::launch_close_epoch(loss_of(member, std::min(scratch_rows_, val_rows)), plan.recipe.patience > 0, stream_);
}

template class CublasNetwork<float>;
template class CublasNetwork<__half>;

}  // namespace mlptrain
