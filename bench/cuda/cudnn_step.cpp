// The benchmark's step from libraries alone, with no kernel of ours: cuBLAS in TF32 for the products and sums, and
// cuDNN for dropout, activation and Adam. Batches are slices of the resident rows, and an epoch is one CUDA graph.
//
//   cudnn_step --data ROWS.f32 --init WEIGHTS.f32 --rows N --inputs N --width N --batch N --steps N --device D
#include <cublas_v2.h>
#include <fmt/core.h>

#include <array>
#include <deque>
#include <fstream>
#include <map>

#include "core/adam.hpp"
#include "core/member.hpp"
#include "core/shape.hpp"
#include "cuda/blas.hpp"
#include "cudnn_pointwise.hpp"
#include "mlptrain/error.hpp"
#include "timing.hpp"

namespace mlptrain {
namespace {

using Arguments = std::map<std::string, std::string>;

void check_blas(cublasStatus_t status) {
  if (status != CUBLAS_STATUS_SUCCESS) throw DeviceError(fmt::format("cuBLAS status {}", static_cast<int>(status)));
}

std::vector<float> read_floats(const std::string& path, std::size_t count) {
  std::vector<float> values(count);
  if (!std::ifstream(path, std::ios::binary).read(reinterpret_cast<char*>(values.data()), count * sizeof(float))) {
    throw InputError(path + " is missing or too short");
  }
  return values;
}

class LibraryTrainer {
 public:
  LibraryTrainer(const Gpu& gpu, const Arguments& arguments)
      : gpu_(gpu),
        batch_(std::stoi(arguments.at("--batch"))),
        width_(std::stoi(arguments.at("--width"))),
        epoch_steps_(std::stoi(arguments.at("--rows")) / batch_),
        shape_{std::stoi(arguments.at("--inputs")), {width_, width_}, 1},
        layers_(shape_.layers()),
        slots_(round_up(static_cast<int>(shape_.parameter_count()), kAdamColumns)) {
    upload(arguments);
    start_libraries();
    for (int i = 0; i < 2; ++i) prepare_hidden(hidden_.at(i), weights_ + layers_[i].bias_offset);
    prepare_adam();
    step(0);  // cuDNN loads its kernels at first use, which a recording may not allow. At a rate of 0 no weight moves.
    for (float* moment : {first_moment_, second_moment_}) to_device(moment, std::vector<float>(slots_), stream());
    epoch_ = capture(stream(), [&] {
      for (int i = 0; i < epoch_steps_; ++i) step(i);
    });
  }

  [[nodiscard]] cudaStream_t stream() const { return stream_.get(); }
  [[nodiscard]] int epoch_steps() const { return epoch_steps_; }

  void train(int epochs) {
    const TrainingConstants constants = make_constants({{}, make_row_list({0})}, 1);
    for (int epoch = 0; epoch < epochs; ++epoch) {
      std::vector<float> coefficients(8 * epoch_steps_);
      for (int i = 0; i < epoch_steps_; ++i) {
        const AdamStep adam = adam_step(constants, steps_taken_++);
        coefficients[8 * i] = adam.step_size;
        coefficients[8 * i + 4] = adam.correction_scale;
      }
      // From pageable memory, the copy has been staged when the call returns.
      check_cuda(cudaMemcpyAsync(coefficients_, coefficients.data(), coefficients.size() * sizeof(float),
                                 cudaMemcpyHostToDevice, stream()),
                 "training");
      check_cuda(cudaGraphLaunch(epoch_.get(), stream()), "training");
    }
  }

  // Of the last epoch, whose errors are all still there.
  [[nodiscard]] double loss() const {
    std::vector<float> errors(epoch_steps_ * batch_);
    to_host(std::span(errors), errors_, stream());
    double sum = 0;
    for (const double error : errors) sum += error * error;
    return sum / static_cast<double>(errors.size());
  }

 private:
  static constexpr int kAdamColumns = 128;

  struct Hidden {
    float *z, *relu, *out, *d_out, *d_relu, *dz, *mask;
    const Pointwise *forward, *backward;
  };

  float* floats(std::size_t count) {
    MemoryPlan plan;
    plan.add(buffers_.emplace_back(), count);
    plan.allocate(gpu_, "the libraries' step", kContextBytes, stream());
    return buffers_.back().get();
  }

  float* floats(const std::vector<float>& values) {
    float* memory = floats(values.size());
    to_device(memory, values, stream());
    return memory;
  }

  void upload(const Arguments& arguments) {
    const std::size_t rows = epoch_steps_ * batch_;
    const std::vector<float> table = read_floats(arguments.at("--data"), rows * (shape_.inputs + 1));
    std::vector<float> x;
    std::vector<float> y;
    for (std::size_t i = 0; i < table.size(); ++i) ((i + 1) % (shape_.inputs + 1) == 0 ? y : x).push_back(table[i]);
    std::vector<float> weights = read_floats(arguments.at("--init"), shape_.parameter_count());
    weights.resize(slots_);
    x_ = floats(x);
    y_ = floats(y);
    weights_ = floats(weights);
    ones_ = floats(std::vector<float>(batch_, 1));
    errors_ = floats(rows);
    coefficients_ = floats(8 * epoch_steps_);
    for (float** buffer : {&gradient_, &first_moment_, &second_moment_}) *buffer = floats(slots_);
    workspace_ = floats(Blas<float>::kWorkspaceBytes / sizeof(float));
  }

  void start_libraries() {
    cublasHandle_t blas = nullptr;
    check_blas(cublasCreate(&blas));
    blas_.reset(blas);
    check_blas(cublasSetStream(blas, stream()));
    check_blas(cublasSetWorkspace(blas, workspace_, Blas<float>::kWorkspaceBytes));
    check_blas(cublasSetMathMode(blas, CUBLAS_TF32_TENSOR_OP_MATH));

    cudnnHandle_t cudnn = nullptr;
    check_cudnn(cudnnCreate(&cudnn));
    cudnn_.reset(cudnn);
    check_cudnn(cudnnSetStream(cudnn, stream()));
    cudnnTensorDescriptor_t activations = nullptr;
    check_cudnn(cudnnCreateTensorDescriptor(&activations));
    activations_.reset(activations);
    check_cudnn(cudnnSetTensor4dDescriptor(activations, CUDNN_TENSOR_NCHW, CUDNN_DATA_FLOAT, batch_, width_, 1, 1));
    check_cudnn(cudnnDropoutGetReserveSpaceSize(activations, &mask_bytes_));
    cudnnDropoutDescriptor_t dropout = nullptr;
    check_cudnn(cudnnCreateDropoutDescriptor(&dropout));
    dropout_.reset(dropout);
    std::size_t state_bytes = 0;
    check_cudnn(cudnnDropoutGetStatesSize(cudnn, &state_bytes));
    check_cudnn(
        cudnnSetDropoutDescriptor(dropout, cudnn, 0.2F, floats(state_bytes / sizeof(float) + 1), state_bytes, 0));
  }

  void prepare_hidden(Hidden& layer, float* bias) {
    for (float** buffer : {&layer.z, &layer.relu, &layer.out, &layer.d_out, &layer.d_relu, &layer.dz}) {
      *buffer = floats(batch_ * width_);
    }
    layer.mask = floats(mask_bytes_ / sizeof(float) + 1);
    Pointwise& up = graphs_.emplace_back(cudnn_.get(), batch_, width_);
    up.apply(CUDNN_POINTWISE_RELU_FWD, up.apply(CUDNN_POINTWISE_ADD, up.matrix(layer.z), up.row(bias)), nullptr,
             layer.relu);
    up.compile(workspace_, Blas<float>::kWorkspaceBytes);
    Pointwise& down = graphs_.emplace_back(cudnn_.get(), batch_, width_);
    down.apply(CUDNN_POINTWISE_RELU_BWD, down.matrix(layer.relu), down.matrix(layer.d_relu), layer.dz);
    down.compile(workspace_, Blas<float>::kWorkspaceBytes);
    layer.forward = &up;
    layer.backward = &down;
  }

  void prepare_adam() {
    step_coefficients_ = floats(8);
    Pointwise& adam = graphs_.emplace_back(cudnn_.get(), slots_ / kAdamColumns, kAdamColumns);
    const auto constant = [&](double value) { return adam.scalar(floats(std::vector{static_cast<float>(value)})); };
    const auto times = [&](auto a, auto b) { return adam.apply(CUDNN_POINTWISE_MUL, a, b); };
    const auto mix = [&](float* moment, double beta, auto term) {
      return adam.apply(CUDNN_POINTWISE_ADD, times(adam.matrix(moment), constant(beta)),
                        times(term, constant(1 - beta)), moment);
    };
    auto* g = adam.matrix(gradient_);
    auto* m = mix(first_moment_, kAdamBeta1, g);
    auto* v = mix(second_moment_, kAdamBeta2, times(g, g));
    auto* root = times(adam.apply(CUDNN_POINTWISE_SQRT, v), adam.scalar(step_coefficients_ + 4));
    auto* ratio = adam.apply(CUDNN_POINTWISE_DIV, m, adam.apply(CUDNN_POINTWISE_ADD, root, constant(kAdamEpsilon)));
    adam.apply(CUDNN_POINTWISE_SUB, adam.matrix(weights_), times(ratio, adam.scalar(step_coefficients_)), weights_);
    adam.compile(workspace_, Blas<float>::kWorkspaceBytes);
  }

  // Row-major: c[m, n] = alpha a b + beta c, where "T" says that an operand is stored transposed.
  void product(std::string_view forms, int m, int n, int k, const float* a, const float* b, float* c, float alpha = 1,
               float beta = 0) const {
    const bool a_t = forms[0] == 'T';
    const bool b_t = forms[1] == 'T';
    check_blas(cublasSgemm(blas_.get(), b_t ? CUBLAS_OP_T : CUBLAS_OP_N, a_t ? CUBLAS_OP_T : CUBLAS_OP_N, n, m, k,
                           &alpha, b, b_t ? k : n, a, a_t ? m : k, &beta, c, n));
  }

  void copy(float* to, const float* from, int count) const {
    check_cuda(cudaMemcpyAsync(to, from, count * sizeof(float), cudaMemcpyDeviceToDevice, stream()), "training");
  }

  void step(int number) const {
    const std::array<const float*, 3> in = {x_ + number * batch_ * shape_.inputs, hidden_[0].out, hidden_[1].out};
    for (int i = 0; i < 2; ++i) {
      const Hidden& h = hidden_.at(i);
      product("NT", batch_, width_, layers_[i].inputs, in.at(i), weights_ + layers_[i].weight_offset, h.z);
      h.forward->run();
      check_cudnn(cudnnDropoutForward(cudnn_.get(), dropout_.get(), activations_.get(), h.relu, activations_.get(),
                                      h.out, h.mask, mask_bytes_));
    }
    float* errors = errors_ + number * batch_;
    copy(errors, y_ + number * batch_, batch_);
    product("NT", batch_, 1, width_, in[2], weights_ + layers_[2].weight_offset, errors, 1, -1);
    product("NN", batch_, 1, 1, ones_, weights_ + layers_[2].bias_offset, errors, 1, 1);

    const float* dz = errors;
    for (int i = 2;; --i) {
      const Layer& layer = layers_[i];
      const float scale = 2 / static_cast<float>(batch_);
      product("TN", layer.outputs, layer.inputs, batch_, dz, in.at(i), gradient_ + layer.weight_offset, scale);
      product("NN", 1, layer.outputs, batch_, ones_, dz, gradient_ + layer.bias_offset, scale);
      if (i == 0) break;
      const Hidden& h = hidden_.at(i - 1);
      product("NN", batch_, width_, layer.outputs, dz, weights_ + layer.weight_offset, h.d_out);
      check_cudnn(cudnnDropoutBackward(cudnn_.get(), dropout_.get(), activations_.get(), h.d_out, activations_.get(),
                                       h.d_relu, h.mask, mask_bytes_));
      h.backward->run();
      dz = h.dz;
    }
    copy(step_coefficients_, coefficients_ + 8 * number, 8);
    graphs_.back().run();
  }

  Gpu gpu_;
  int batch_, width_, epoch_steps_;
  Shape shape_;
  std::vector<Layer> layers_;
  int slots_;
  std::int64_t steps_taken_ = 0;
  std::size_t mask_bytes_ = 0;

  Stream stream_ = make_stream();
  std::deque<DeviceBuffer<float>> buffers_;
  float *x_{}, *y_{}, *ones_{}, *errors_{}, *workspace_{}, *weights_{}, *gradient_{}, *first_moment_{},
      *second_moment_{};
  float *coefficients_{}, *step_coefficients_{};  // Two a step, each on 16 bytes of its own, as cuDNN asks.
  Owner<cublasHandle_t, cublasDestroy> blas_;
  Owner<cudnnHandle_t, cudnnDestroy> cudnn_;
  Owner<cudnnTensorDescriptor_t, cudnnDestroyTensorDescriptor> activations_;
  Owner<cudnnDropoutDescriptor_t, cudnnDestroyDropoutDescriptor> dropout_;
  std::deque<Pointwise> graphs_;  // The last is Adam.
  std::array<Hidden, 2> hidden_{};
  Graph epoch_;
};

std::string measure(const Gpu& gpu, const Arguments& arguments) {
  constexpr int kTimedEpochs = 50;
  LibraryTrainer trainer(gpu, arguments);
  trainer.train(ceil_div(std::stoi(arguments.at("--steps")), trainer.epoch_steps()));
  const double loss = trainer.loss();
  const std::string samples = timed_samples(
      trainer.stream(), [&] { trainer.train(kTimedEpochs); },
      [&](double us) { return us / (kTimedEpochs * trainer.epoch_steps()); });
  return fmt::format(R"({{"us_per_step": {}, "loss": {}}})", samples, loss);
}

}  // namespace
}  // namespace mlptrain

int main(int argc, char** argv) {
  mlptrain::Arguments arguments = {{"--device", "cuda"}};
  for (int i = 1; i + 1 < argc; i += 2) arguments[argv[i]] = argv[i + 1];
  return mlptrain::print_measurement(arguments["--device"].c_str(),
                                     [&](const mlptrain::Gpu& gpu) { return mlptrain::measure(gpu, arguments); });
}
