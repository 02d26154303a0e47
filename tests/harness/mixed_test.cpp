// The cublas engine in mixed precision, where the range of fp16 matters.
#include <algorithm>

#include "engines/reference/reference_engine.hpp"
#include "harness/fixture.hpp"

namespace mlptrain {
namespace {

class CublasMixed : public OnMachine {
 protected:
  // The error of the first layer's gradient, which has come through every fp16 buffer. The output layer's parameters
  // and the targets are multiplied by `factor`, so the hidden layers' gradients are multiplied by its square.
  static double first_layer_error(float factor, float target_offset = 0) {
    Problem problem = make_problem({{5, {16, 16, 16, 16}, 1}, 40, 0, {.seed = 1}});
    const std::vector<Layer> layers = problem.shape.layers();
    std::vector<float> weights = initial_weights(problem.shape, 1);
    for (std::size_t i = layers.back().weight_offset; i < weights.size(); ++i) weights[i] *= factor;
    for (float& y : problem.data.y) y = y * factor + target_offset;

    const auto resident = make_resident(choose_device({}), problem.data);
    const auto engine =
        resident->make_engine({EngineKind::kCublas, Precision::kMixed}, problem.shape, {problem.member});
    const auto reference = make_reference_engine(problem.data, problem.shape, {problem.member});
    const std::vector<double> actual = gradient_at(*engine, fresh_state(weights));
    const std::vector<double> expected = gradient_at(*reference, fresh_state(weights));
    const std::size_t count = layers.front().bias_offset;
    return relative_error(std::span(actual).first(count), std::span(expected).first(count));
  }

  const double limit = tolerances(Precision::kMixed).gradient;
};

TEST_F(CublasMixed, TinyGradientsKeepTheirDigits) { EXPECT_LE(first_layer_error(0.003F), limit); }

TEST_F(CublasMixed, HugeErrorsDoNotOverflow) { EXPECT_LE(first_layer_error(400, 1000), limit); }

// The scale shares a fixed norm among the rows, and every layer shrinks the gradient further.
TEST_F(CublasMixed, MatchesTheReferenceOnAHugeBatchAndOnEightLayers) {
  for (const ProblemSpec& spec : {ProblemSpec{{5, {16, 16}, 2}, 8500, 0, {.epochs = 1, .batch_size = 8500}},
                                  {{5, std::vector(8, 32), 1}, 200, 0, {.epochs = 1}}}) {
    const Problem problem = make_problem(spec);
    const Deviations found = compare_with_reference(*make_resident(choose_device({}), problem.data),
                                                    {EngineKind::kCublas, Precision::kMixed}, problem);
    EXPECT_TRUE(found.within(tolerances(Precision::kMixed))) << found.gradient << ", " << found.loss;
  }
}

}  // namespace
}  // namespace mlptrain
