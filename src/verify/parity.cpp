#include "verify/parity.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "core/adam.hpp"
#include "engines/reference/reference_engine.hpp"

namespace mlptrain {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

MemberState after_one_step(Engine& engine, const MemberState& state) {
  engine.set_state(0, state);
  engine.submit(1);
  engine.collect();
  return engine.state(0);
}

double worst_tensor_error(const Shape& shape, std::span<const double> actual, std::span<const double> expected) {
  double worst = 0;
  const auto compare = [&](std::size_t first, std::size_t count) {
    worst = std::max(worst, relative_error(actual.subspan(first, count), expected.subspan(first, count)));
  };
  for (const Layer& layer : shape.layers()) {
    compare(layer.weight_offset, layer.bias_offset - layer.weight_offset);
    compare(layer.bias_offset, layer.outputs);
  }
  return worst;
}

// Adam's first steps follow the sign of the gradient, which rounding can flip. So an engine's update is checked against
// its own gradient, not the reference's.
double adam_error(Engine& engine, const TrainingConstants& constants, MemberState state,
                  const std::vector<double>& gradient) {
  const std::size_t count = gradient.size();
  for (std::size_t i = 0; i < count; ++i) {  // Any moments will do that differ from slot to slot and are exact in fp32.
    state.first_moment[i] = (static_cast<double>(i % 13) - 6) / 8192;
    state.second_moment[i] = static_cast<double>(i % 7 + 1) / (1 << 26);
  }
  const MemberState actual = after_one_step(engine, state);

  const auto rate = learning_rate_at<double>(constants, 0);
  std::vector<double> actual_change(count);
  std::vector<double> change(count);
  for (std::size_t i = 0; i < count; ++i) {
    double& m = state.first_moment[i];
    double& v = state.second_moment[i];
    m = kAdamBeta1 * m + (1 - kAdamBeta1) * gradient[i];
    v = kAdamBeta2 * v + (1 - kAdamBeta2) * gradient[i] * gradient[i];
    change[i] = -rate * (constants.weight_decay * state.weights[i] +
                         m / (1 - kAdamBeta1) / (std::sqrt(v / (1 - kAdamBeta2)) + kAdamEpsilon));
    actual_change[i] = actual.weights[i] - state.weights[i];
  }
  return std::max({relative_error(actual_change, change), relative_error(actual.first_moment, state.first_moment),
                   relative_error(actual.second_moment, state.second_moment)});
}

// Takes `rows` through the network in float64. before_activation(depth, unit, z) may change a hidden unit's
// pre-activations.
template <class BeforeActivation>
std::vector<double> forward(const Problem& problem, std::span<const float> weights, std::span<const RowIndex> rows,
                            BeforeActivation before_activation) {
  const Dataset& data = problem.data;
  std::vector<double> in;
  for (const std::int64_t row : rows) {
    in.insert(in.end(), data.x.begin() + row * data.inputs, data.x.begin() + (row + 1) * data.inputs);
    for (const Ramp& ramp : problem.shape.ramps) in.push_back(ramp(data.x[row * data.inputs + ramp.input]));
  }
  int depth = 0;
  for (const Layer& layer : problem.shape.layers()) {
    const bool hidden = depth < std::ssize(problem.shape.hidden);
    std::vector<double> out(rows.size() * layer.outputs);
    for (int unit = 0; unit < layer.outputs; ++unit) {
      const auto row_of_weights = weights.subspan(layer.weight_offset + unit * layer.inputs, layer.inputs);
      std::vector<double> z(rows.size());
      for (std::size_t i = 0; i < z.size(); ++i) {
        z[i] = std::inner_product(row_of_weights.begin(), row_of_weights.end(), &in[i * layer.inputs],
                                  double{weights[layer.bias_offset + unit]});
      }
      if (hidden) before_activation(depth, unit, z);
      for (std::size_t i = 0; i < z.size(); ++i)
        out[i * layer.outputs + unit] = hidden ? activate(problem.shape.activation, z[i]).value : z[i];
    }
    in = std::move(out);
    ++depth;
  }
  return in;
}

double prediction_error(ResidentData& resident, const Problem& problem, const std::vector<float>& weights) {
  const std::vector<RowIndex>& rows = *problem.member.train_rows;
  const std::vector<float> actual = resident.predict(problem.shape, weights, rows);
  return relative_error(std::vector<double>(actual.begin(), actual.end()),
                        forward(problem, weights, rows, [](int, int, std::vector<double>&) {}));
}

// The middle of the widest gap that the values leave near zero.
double widest_gap(std::vector<double> values) {
  constexpr double kReach = 0.1;
  std::erase_if(values, [](double value) { return std::abs(value) > kReach; });
  values.insert(values.end(), {-kReach, kReach});
  std::ranges::sort(values);
  std::size_t widest = 1;
  for (std::size_t i = 2; i < values.size(); ++i) {
    if (values[i] - values[i - 1] > values[widest] - values[widest - 1]) widest = i;
  }
  return (values[widest] + values[widest - 1]) / 2;
}

// Where a pre-activation lies within rounding of zero, two correct engines may disagree on a whole row's gradient. So
// the comparison starts from the initial weights with each bias moved a little, to keep the first batch clear of zero.
std::vector<float> weights_clear_of_kinks(const Problem& problem, const TrainingConstants& constants) {
  // The ramps' weights are drawn too: at zero, they would hide a wrong ramp from the first step's errors.
  std::vector<float> weights =
      initial_weights({problem.shape.encoded_inputs(), problem.shape.hidden, problem.shape.outputs}, constants.seed);
  if (problem.shape.activation != Activation::kRelu) return weights;
  const Permutation order = epoch_order(constants, 0);
  std::vector<RowIndex> batch(constants.batch_rows);
  for (std::size_t i = 0; i < batch.size(); ++i)
    batch[i] = problem.member.train_rows->at(constants.shuffle ? order(i) : i);
  forward(problem, weights, batch, [&](int depth, int unit, std::vector<double>& z) {
    const double shift = widest_gap(z);
    weights[problem.shape.layers()[depth].bias_offset + unit] -= static_cast<float>(shift);
    for (std::size_t i = 0; i < z.size(); ++i) {
      const bool kept = dropout_keeps(constants.seed, 0, depth, unit, i, constants.drop_threshold);
      z[i] = kept ? (z[i] - shift) * constants.keep_scale : 0;
    }
  });
  return weights;
}

}  // namespace

bool Deviations::within(const Deviations& limit) const {
  return gradient <= limit.gradient && adam <= limit.adam && loss <= limit.loss && prediction <= limit.prediction;
}

// fp16 and TF32 both keep 11 bits. Their rounding moves an epoch's loss by about 2e-5, while wrong dropout masks move
// it by 3e-3, so the limit lies between the two. Over very few rows, rounding errors average out less, so the limit
// grows. Adam's limit is wide because an update is the small difference of two fp32 weights.
Deviations tolerances(Precision precision, int epoch_rows) {
  if (precision != Precision::kMixed && precision != Precision::kTf32) {
    return {.gradient = 1e-4, .adam = 1e-4, .loss = 1e-4, .prediction = 1e-5};
  }
  const double few_rows = std::max(1.0, std::sqrt(static_cast<double>(kManyRows) / epoch_rows));
  return {.gradient = 5e-3, .adam = 1e-4, .loss = 3e-4 * few_rows, .prediction = 1e-5};
}

double relative_error(std::span<const double> actual, std::span<const double> expected) {
  if (actual.size() != expected.size()) return kInfinity;
  double difference = 0;
  double norm = 0;
  for (std::size_t i = 0; i < actual.size(); ++i) {
    difference += (actual[i] - expected[i]) * (actual[i] - expected[i]);
    norm += expected[i] * expected[i];
  }
  if (!std::isfinite(difference)) return kInfinity;
  return difference == 0 ? 0 : std::sqrt(difference / norm);
}

double loss_error(const std::vector<EpochRecord>& actual, const std::vector<EpochRecord>& expected) {
  if (actual.size() != expected.size()) return kInfinity;
  double worst = 0;
  for (std::size_t i = 0; i < actual.size(); ++i) {
    worst = std::max(worst, relative_error({&actual[i].train_loss, 1}, {&expected[i].train_loss, 1}));
    if (std::isnan(actual[i].val_loss) && std::isnan(expected[i].val_loss)) continue;
    worst = std::max(worst, relative_error({&actual[i].val_loss, 1}, {&expected[i].val_loss, 1}));
  }
  return worst;
}

std::vector<MemberProgress> train_to_end(Engine& engine, int chunk_steps) {
  std::vector<MemberProgress> members;
  engine.submit(chunk_steps);
  for (bool running = true; running;) {
    engine.submit(chunk_steps);
    const ChunkReport report = engine.collect();
    members.resize(report.members.size());
    running = false;
    for (std::size_t i = 0; i < members.size(); ++i) {
      const MemberProgress& progress = report.members[i];
      members[i].cursor = progress.cursor;
      members[i].epochs.insert(members[i].epochs.end(), progress.epochs.begin(), progress.epochs.end());
      running = running || progress.cursor.status == Status::kRunning;
    }
  }
  engine.collect();
  return members;
}

std::vector<double> gradient_at(Engine& engine, MemberState state) {
  std::ranges::fill(state.first_moment, 0);
  std::vector<double> gradient = after_one_step(engine, state).first_moment;
  for (double& value : gradient) value /= 1 - kAdamBeta1;
  return gradient;
}

Deviations compare_with_reference(ResidentData& resident, const EngineChoice& choice, const Problem& problem) {
  const auto engine = resident.make_engine(choice, problem.shape, {problem.member});
  const auto reference = make_reference_engine(problem.data, problem.shape, {problem.member});
  const TrainingConstants constants = make_constants(problem.member, problem.shape.outputs);
  const MemberState start = fresh_state(weights_clear_of_kinks(problem, constants));
  engine->set_state(0, start);
  reference->set_state(0, start);

  Deviations result{};
  result.loss = loss_error(train_to_end(*engine, 3)[0].epochs, train_to_end(*reference, 3)[0].epochs);
  result.prediction = prediction_error(resident, problem, final_weights(reference->state(0)));
  const std::vector<double> gradient = gradient_at(*engine, start);
  result.gradient = worst_tensor_error(problem.shape, gradient, gradient_at(*reference, start));
  result.adam = adam_error(*engine, constants, start, gradient);
  return result;
}

}  // namespace mlptrain
