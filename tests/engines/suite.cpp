#include "engines/suite.hpp"

#include "engines/gpu.hpp"

namespace mlptrain {

std::vector<Target> gpu_targets() {
  const FusedTuning other = {
      .rows_per_block = 64, .packets_per_block = 150, .persistent = false, .wgmma = false, .poll_one_first = false};
  return {{"fused", {EngineKind::kFused, Precision::kMixed}},
          {"fused_graph", {EngineKind::kFused, Precision::kMixed, "", other}},
          {"fused_deep", {EngineKind::kFused, Precision::kMixed, "", {.two_layer_form = false}}},
          {"cublas", {EngineKind::kCublas, Precision::kFp32}},
          {"cublas_tf32", {EngineKind::kCublas, Precision::kTf32}},
          {"cublas_mixed", {EngineKind::kCublas, Precision::kMixed}}};
}

void EngineTest::use(const Target& target, const Shape& shape) {
  choice = target.choice;
  if (choice.engine == EngineKind::kFused || choice.engine == EngineKind::kCublas) {
    if (const GpuSurvey survey = survey_gpus(); survey.gpus.empty()) GTEST_SKIP() << survey.absence;
  }
  device = choose_device({.engine = choice.engine, .threads = 2});
  if (choice.engine == EngineKind::kFused) {
    if (const std::string obstacle = fused_obstacle(*device.gpu, shape); !obstacle.empty()) GTEST_SKIP() << obstacle;
  }
}

std::unique_ptr<Engine> EngineTest::start(const Problem& problem, std::vector<Member> members) {
  if (members.empty()) members = {problem.member};
  return uploads_.emplace_back(make_resident(device, problem.data))->make_engine(choice, problem.shape, members);
}

}  // namespace mlptrain
